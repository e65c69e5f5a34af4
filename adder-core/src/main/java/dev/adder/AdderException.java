package dev.adder;

/** The one exception that Adder throws. Its message is one line: the cause, then the remedy. */
public final class AdderException extends RuntimeException {
  private static final long serialVersionUID = 1;
  private static final int LONGEST_MESSAGE = 1000;

  private final Status status;

  AdderException(Status status, String message) {
    super(oneLine(message));
    this.status = status;
  }

  /** Returns the kind of failure. */
  public Status status() {
    return status;
  }

  /** Records what led to this failure, and returns this exception. */
  public AdderException because(Throwable cause) {
    initCause(cause);
    return this;
  }

  // Messages quote untrusted files, which must not steer a terminal or bury the remedy.
  private static String oneLine(String message) {
    int half = LONGEST_MESSAGE / 2;
    String shortened =
        message.length() <= LONGEST_MESSAGE
            ? message
            : message.substring(0, half) + " ... " + message.substring(message.length() - half);
    return shortened.replaceAll("[\\p{Cc}\\u2028\\u2029]+", " ");
  }
}
