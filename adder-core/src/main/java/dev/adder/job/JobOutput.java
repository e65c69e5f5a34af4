package dev.adder.job;

import dev.adder.AdderException;
import dev.adder.Status;
import java.util.List;

/** What a job gives its reader: tokens and then an end, or one vector; or else a failure. */
public sealed interface JobOutput {
  /** A token; where the task asks, with its log probability and those of the likeliest. */
  record Token(int id, double logProbability, List<Token> alternatives) implements JobOutput {}

  /** The vector that a sequence's rows are pooled into. */
  record Pooled(float[] values) implements JobOutput {}

  /** Why an answer ended. */
  enum End implements JobOutput {
    FINISHED,
    STOP_STRING,
    TOKEN_LIMIT,
    CONTEXT_FULL,
    CANCELLED
  }

  record Failure(Throwable cause) implements JobOutput {
    /** Returns a new exception, since several readers may be given the same failure. */
    public RuntimeException unchecked() {
      return (cause instanceof AdderException known
              ? known.status().error("%s", known.getMessage())
              : Status.DEVICE_ERROR.error("Unexpected failure: %s. Please report it.", cause))
          .because(cause);
    }
  }
}
