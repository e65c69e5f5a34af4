package dev.adder.engine;

import static java.util.Objects.requireNonNull;

import dev.adder.backend.Batch;
import java.util.BitSet;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Hands out recurrent states. A state cannot be rewound, so every step writes new ones, and a
 * sequence goes back by taking up an older one. A state at the end of a page can be sealed under
 * that page's key, for other sequences. When none is free, the one used longest ago is lost. A
 * program without such state has a pool of none, where every position can be resumed from.
 */
final class StatePool {
  private static final int SEALED_KEPT_BY_A_SEQUENCE = 3;
  private static final int MOST_UNUSED = 16;

  /** One state, which never changes once a step has written it. */
  static final class State {
    final int slot;
    private @Nullable PageKey key;
    private int holders;

    private State(int slot) {
      this.slot = slot;
    }
  }

  private final int size;
  private final BitSet free = new BitSet();
  private final LinkedHashSet<State> live = new LinkedHashSet<>();
  private final Set<State> pinned = new HashSet<>();
  private final Map<PageKey, State> sealed = new HashMap<>();

  StatePool(int size) {
    this.size = size;
    free.set(0, size);
  }

  int size() {
    return size;
  }

  /** Starts a step, which may take any state that it does not read or write. */
  void unpin() {
    pinned.clear();
  }

  /**
   * Cuts a sequence back to the latest position that it has both a state and pages for, and keeps
   * that state through the step.
   *
   * @param trail how many of its latest states it goes on holding
   */
  void settle(Sequence sequence, PagePool pages, int trail) {
    if (size == 0) return;
    for (int at = latest(sequence); at < sequence.length(); at = latest(sequence))
      pages.rewind(sequence, sequence.tokens(), at);
    int seen = 0;
    int sealedSeen = 0;
    int boundariesSeen = 0;
    for (int position : List.copyOf(sequence.states.descendingKeySet())) {
      boolean stays = seen++ < trail;
      stays |= position % Batch.PAGE == 0 && boundariesSeen++ == 0;
      stays |=
          requireNonNull(sequence.states.get(position)).key != null
              && sealedSeen++ < SEALED_KEPT_BY_A_SEQUENCE;
      if (!stays) letGo(sequence, position);
    }
    if (sequence.length() > 0) pin(sequence.states.lastEntry().getValue());
  }

  /** Returns the state that a settled sequence goes on from. */
  int current(Sequence sequence) {
    State state = sequence.states.get(sequence.length());
    return state == null ? Batch.NO_STATE : state.slot;
  }

  /**
   * Returns a state for a sequence's first {@code length} tokens, which counts once those are
   * computed.
   */
  int take(Sequence sequence, int length) {
    if (size == 0) return Batch.NO_STATE;
    if (free.isEmpty())
      lose(live.stream().filter(state -> !pinned.contains(state)).findFirst().orElseThrow());
    var state = new State(free.nextSetBit(0));
    free.clear(state.slot);
    hold(sequence, length, state);
    return state.slot;
  }

  /** Seals a sequence's state at the end of a page, if it has that. */
  void seal(Sequence sequence, int length, PageKey key) {
    State state = sequence.states.get(length);
    if (state != null
        && live.contains(state)
        && state.key == null
        && sealed.putIfAbsent(key, state) == null) state.key = key;
  }

  Optional<Integer> find(PageKey key) {
    return Optional.ofNullable(sealed.get(key)).map(state -> state.slot);
  }

  /** Gives a sequence the sealed state for where it now ends, if there is one. */
  boolean share(Sequence sequence, PageKey key) {
    State state = sealed.get(key);
    if (state != null) hold(sequence, sequence.length(), state);
    return state != null;
  }

  void release(Sequence sequence) {
    List.copyOf(sequence.states.keySet()).forEach(position -> letGo(sequence, position));
  }

  void letGo(Sequence sequence, int position) {
    State state = sequence.states.remove(position);
    if (state == null || --state.holders > 0 || !live.contains(state)) return;
    if (state.key == null) {
      lose(state);
      return;
    }
    List<State> unused = live.stream().filter(each -> each.holders == 0).toList();
    if (unused.size() > MOST_UNUSED) lose(unused.getFirst());
  }

  /**
   * Drops a sequence's states that are lost or past its end, and returns where the last one left
   * is.
   */
  int latest(Sequence sequence) {
    for (int position : List.copyOf(sequence.states.keySet())) {
      if (position > sequence.length() || !live.contains(sequence.states.get(position)))
        letGo(sequence, position);
    }
    return sequence.states.isEmpty() ? 0 : sequence.states.lastKey();
  }

  private void hold(Sequence sequence, int position, State state) {
    state.holders++;
    letGo(sequence, position);
    sequence.states.put(position, state);
    pin(state);
  }

  private void pin(State state) {
    pinned.add(state);
    live.addLast(state);
  }

  private void lose(State state) {
    live.remove(state);
    sealed.remove(state.key);
    free.set(state.slot);
  }
}
