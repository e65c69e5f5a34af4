package dev.adder;

/** Hears what a model does besides answering. By default notices go to {@link System.Logger}. */
public interface Listener {
  /** Receives one line that the user should see, such as a shrunken context. */
  default void notice(String message) {
    System.getLogger("dev.adder").log(System.Logger.Level.INFO, message);
  }

  /** Receives the progress of a download, in bytes. */
  default void progress(String file, long done, long total) {}

  /** Receives the progress of long work, such as rounding weights, in units of its own. */
  default void working(String task, long done, long total) {}
}
