package dev.adder.chat;

import java.util.Spliterator;
import java.util.Spliterators;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.stream.Stream;
import java.util.stream.StreamSupport;

/** Makes streams that fetch one piece of text at a time, however they are read. */
final class Pieces {
  private Pieces() {}

  /** Takes a source that gives an empty piece only at its end. */
  static Stream<String> stream(Supplier<String> source, Runnable onClose) {
    var pieces =
        new Spliterators.AbstractSpliterator<String>(Long.MAX_VALUE, Spliterator.ORDERED) {
          @Override
          public boolean tryAdvance(Consumer<? super String> action) {
            String piece = source.get();
            if (!piece.isEmpty()) action.accept(piece);
            return !piece.isEmpty();
          }
        };
    return StreamSupport.stream(pieces, false).onClose(onClose);
  }
}
