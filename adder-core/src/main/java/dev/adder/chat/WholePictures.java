package dev.adder.chat;

import dev.adder.picture.Picture;
import java.util.LinkedHashSet;

/**
 * Finds a damaged picture before its answer starts. A conversation sends its pictures with every
 * turn, so recent ones are not decoded again. Threads may share it.
 */
final class WholePictures {
  private static final int KEPT = 4096;

  /** One owner must not learn from the time taken what another has sent. */
  private record Key(String owner, String digest) {}

  private final LinkedHashSet<Key> recent = new LinkedHashSet<>();

  void check(Picture picture, String owner) {
    var key = new Key(owner, picture.digest());
    if (!has(key)) picture.check();
    note(key);
  }

  private synchronized boolean has(Key key) {
    return recent.contains(key);
  }

  private synchronized void note(Key key) {
    recent.addLast(key);
    if (recent.size() > KEPT) recent.removeFirst();
  }
}
