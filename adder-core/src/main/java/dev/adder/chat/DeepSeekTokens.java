package dev.adder.chat;

/** The tokens around DeepSeek's tool calls. */
final class DeepSeekTokens {
  private static final String START = "<\uff5ctool\u2581";
  private static final String END = "\uff5c>";

  static final String CALLS = START + "calls\u2581begin" + END;
  static final String CALL = START + "call\u2581begin" + END;
  static final String SEPARATOR = START + "sep" + END;
  static final String END_OF_CALL = START + "call\u2581end" + END;
  static final String END_OF_CALLS = START + "calls\u2581end" + END;

  private DeepSeekTokens() {}
}
