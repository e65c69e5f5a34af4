package dev.adder.server;

import dev.adder.io.Json;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.SequencedMap;

/**
 * The latest responses' conversations, in memory only. Each API key has its own, and can neither
 * see nor push out another's.
 */
final class ResponseStore {
  static final long MOST_CHARACTERS = 64 << 20;
  private static final int MOST_RESPONSES = 10_000;

  /**
   * Every item up to a response's end. They are shared with the earlier responses, but counted for
   * each, since those may go first.
   */
  private record Stored(List<Map<?, ?>> items, long characters) {}

  private final Map<String, SequencedMap<String, Stored>> byKey = new HashMap<>();

  void put(String key, String id, List<Map<?, ?>> items) {
    var stored = new Stored(List.copyOf(items), Json.write(items).length());
    synchronized (this) {
      SequencedMap<String, Stored> own = of(key);
      own.put(id, stored);
      long characters = own.values().stream().mapToLong(Stored::characters).sum();
      while (characters > MOST_CHARACTERS || own.size() > MOST_RESPONSES)
        characters -= own.pollFirstEntry().getValue().characters;
    }
  }

  synchronized Optional<List<Map<?, ?>>> conversation(String key, String id) {
    return Optional.ofNullable(of(key).get(id)).map(Stored::items);
  }

  /** Finds an item that a response gave. Its id has the response's in it. */
  Optional<Map<?, ?>> item(String key, String id) {
    return conversation(key, id.replaceFirst("^[a-z]+_(\\p{XDigit}{32})\\d+$", "resp_$1")).stream()
        .flatMap(List::stream)
        .filter(item -> id.equals(item.get("id")))
        .findFirst();
  }

  private SequencedMap<String, Stored> of(String key) {
    return byKey.computeIfAbsent(key, _ -> new LinkedHashMap<>(16, 0.75f, true));
  }
}
