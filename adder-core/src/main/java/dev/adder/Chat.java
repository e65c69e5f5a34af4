package dev.adder;

import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * A conversation, for one thread at a time. Earlier turns are not computed again; when the context
 * is full the oldest are dropped, with a notice. Only Adder implements this interface, and later
 * releases add methods to it.
 */
public interface Chat extends AutoCloseable {
  /** Says something and streams the answer, which is computed just ahead of the reader. */
  Stream<String> stream(String message, Sampling sampling);

  /** Streams an answer with the model's default sampling. */
  default Stream<String> stream(String message) {
    return stream(message, Sampling.defaults());
  }

  /** Says something and returns the whole answer. */
  default String ask(String message) {
    return stream(message).collect(Collectors.joining());
  }

  /** Ends the answer in progress, from any thread. What was said so far stays in the chat. */
  void cancel();

  /** Gives the conversation's memory back to the model. */
  @Override
  void close();
}
