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

  /**
   * Does the same about some pictures, which the model sees before the text, and which stay in the
   * chat.
   */
  Stream<String> stream(String message, Sampling sampling, Image... images);

  /** Streams an answer about some pictures, with the model's default sampling. */
  default Stream<String> stream(String message, Image... images) {
    return stream(message, Sampling.defaults(), images);
  }

  /** Returns the whole answer about some pictures. */
  default String ask(String message, Image... images) {
    return ask(message, Sampling.defaults(), images);
  }

  /** Returns the whole answer about some pictures, sampled as given. */
  default String ask(String message, Sampling sampling, Image... images) {
    return stream(message, sampling, images).collect(Collectors.joining());
  }

  /** Returns an answer about some pictures as a record. */
  <T extends Record> T ask(String message, Class<T> type, Sampling sampling, Image... images);

  /** Does the same with the model's default sampling. */
  default <T extends Record> T ask(String message, Class<T> type, Image... images) {
    return ask(message, type, Sampling.defaults(), images);
  }

  /** Streams an answer with the model's default sampling. */
  default Stream<String> stream(String message) {
    return stream(message, Sampling.defaults());
  }

  /** Says something and returns the whole answer. */
  default String ask(String message) {
    return stream(message).collect(Collectors.joining());
  }

  /** Says something and returns the whole answer, sampled as given. */
  default String ask(String message, Sampling sampling) {
    return stream(message, sampling).collect(Collectors.joining());
  }

  /**
   * Says something and returns the answer as a record. The model can write only JSON that fits it.
   *
   * @throws AdderException if the answer is cut short, or the record's constructor refuses it
   */
  <T extends Record> T ask(String message, Class<T> type, Sampling sampling);

  /** Returns an answer as a record, with the model's default sampling. */
  default <T extends Record> T ask(String message, Class<T> type) {
    return ask(message, type, Sampling.defaults());
  }

  /**
   * Offers these tools from now on, in place of any before, and returns this chat. Adder runs them
   * on the reader's thread, for up to 16 rounds of calls in an answer. What a tool throws is told
   * to the model and the {@link Listener}. With tools, answers leave out the model's reasoning.
   */
  Chat use(Tool... tools);

  /** Ends the answer in progress, from any thread. What was said so far stays in the chat. */
  void cancel();

  /** Gives the conversation's memory back to the model. */
  @Override
  void close();
}
