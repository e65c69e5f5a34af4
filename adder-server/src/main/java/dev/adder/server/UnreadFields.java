package dev.adder.server;

import dev.adder.io.Json;
import java.util.HashSet;
import java.util.Set;
import java.util.function.Consumer;

/** Tells the server's owner, once for each name, of fields in requests that had no effect. */
final class UnreadFields {
  private static final int MOST_NAMES = 100;

  private final Set<String> told = new HashSet<>();
  private final Consumer<String> notices;

  UnreadFields(Consumer<String> notices) {
    this.notices = notices;
  }

  void report(Fields body) {
    for (String key : body.unread()) {
      String name = Json.write(key.substring(0, Math.min(key.length(), 60)));
      if (isNew(name))
        notices.accept("A request has the field " + name + ", which Adder does not use.");
    }
  }

  private synchronized boolean isNew(String name) {
    return told.size() < MOST_NAMES && told.add(name);
  }
}
