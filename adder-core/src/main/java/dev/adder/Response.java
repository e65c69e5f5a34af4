package dev.adder;

import java.util.List;
import java.util.stream.Stream;

/**
 * An answer, which is computed just ahead of the one thread that reads it. Every method but {@link
 * #stream} and {@link #cancel} waits for its end, and throws the {@link AdderException} that ended
 * it, if one did. Only Adder implements this interface, and later releases add methods to it.
 */
public interface Response {
  /** Why an answer ended. */
  enum Finish {
    /** The model ended it, or wrote a stop string. */
    STOP,
    /** The model waits for the results of its calls. */
    CALLS,
    /** It reached the token limit, or filled the context. */
    LENGTH,
    /** It was cancelled, or its reader was interrupted. */
    CANCELLED
  }

  /** Hears an answer's parts as they come, on the thread that called {@link #read}. */
  interface Observer {
    /** Receives more of the reasoning. */
    default void reasoning(String piece) {}

    /** Receives more of the text. */
    default void text(String piece) {}

    /** Receives more of the arguments of a call. Calls are counted from zero. */
    default void arguments(int index, String id, String name, String piece) {}

    /** Receives a call when no more of it will come. */
    default void call(int index, ToolCall call) {}
  }

  /** Streams the text that is not yet read. Closing the stream cancels the answer. */
  Stream<String> stream();

  /** Passes on every part that is not yet read. If the observer throws, the answer is cancelled. */
  void read(Observer observer);

  /** Returns the whole text, without reasoning or calls. */
  String text();

  /** Returns the reasoning, which most models leave empty. */
  String reasoning();

  /**
   * Returns the calls of tools. The last may be cut short unless {@link #finish} is {@link
   * Finish#CALLS}.
   */
  List<ToolCall> calls();

  /**
   * Reads the text as the record that {@link Request#withSchema(Class)} named.
   *
   * @throws AdderException if the answer was cut short, or the record's constructor refuses it
   */
  <T extends Record> T as(Class<T> type);

  /** Returns why the answer ended. */
  Finish finish();

  /** Returns the number of tokens in the prompt. */
  int promptTokens();

  /** Returns the number of tokens in the answer, with its reasoning and calls. */
  int answerTokens();

  /** Ends the answer, from any thread. What has been read stays. */
  void cancel();
}
