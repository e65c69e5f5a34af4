package dev.adder;

import dev.adder.chat.Question;
import java.util.List;

/**
 * A whole conversation to be answered, for callers who keep the history themselves. Immutable: each
 * method returns a changed copy. Only Adder implements this interface, and later releases add
 * methods to it.
 */
public interface Request {
  /** Returns a request with no messages yet. */
  static Request empty() {
    return Question.EMPTY;
  }

  /** Returns a request with one message from the user. */
  static Request of(String message) {
    return empty().plusUser(message);
  }

  /** Returns a request with one message from the user about some pictures. */
  static Request of(String message, Image... images) {
    return empty().plusUser(message, images);
  }

  /**
   * Returns a request to continue plain text, with no chat template. It takes no messages or tools.
   */
  static Request continuing(String text) {
    return Question.continuing(text);
  }

  /** Adds instructions. */
  Request plusSystem(String text);

  /** Adds a message from the user. */
  Request plusUser(String text);

  /**
   * Adds some pictures from the user, and then text. Messages in a row become one, so pictures can
   * also follow text.
   */
  Request plusUser(String text, Image... images);

  /** Adds an earlier answer. */
  default Request plusAssistant(String text) {
    return plusAssistant(text, "", List.of());
  }

  /** Adds an earlier answer, with the reasoning before it and the calls that it made. */
  Request plusAssistant(String text, String reasoning, List<ToolCall> calls);

  /** Adds what a tool gave for the call with this {@link ToolCall#id}. */
  Request plusResult(String callId, String result);

  /** Adds a tool's result that has pictures. */
  Request plusResult(String callId, String result, Image... images);

  /** Sets how tokens are chosen, and when the answer stops. */
  Request withSampling(Sampling sampling);

  /** Offers tools. The caller runs the {@link Response#calls} that come back. */
  Request withTools(List<Tool> tools);

  /** Sets whether the answer must call one of the tools. */
  Request withCallRequired(boolean required);

  /** Makes the answer JSON that follows a JSON Schema. */
  Request withSchema(String schema);

  /** Makes the answer JSON that {@link Response#as} can read as this record. */
  Request withSchema(Class<? extends Record> type);

  /** Turns reasoning on or off, where the model's template has such a switch. */
  Request withThinking(boolean wanted);
}
