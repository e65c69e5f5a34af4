package dev.adder;

import java.util.stream.Stream;

/**
 * A loaded model. Threads may share it; their answers are computed in one batch. Only Adder
 * implements this interface, and later releases add methods to it.
 */
public interface Model extends AutoCloseable {
  /** Starts a conversation in the model's own chat format. */
  Chat chat();

  /** Starts a conversation with a system message. */
  Chat chat(String system);

  /** Continues plain text, with no chat template. Pieces are computed just ahead of the reader. */
  Stream<String> complete(String prompt, Sampling sampling);

  /** Frees the model's memory. An answer in progress ends with {@link Status#CANCELLED}. */
  @Override
  void close();
}
