package dev.adder.chat;

import java.util.function.Consumer;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Reads calls that are a name and then a JSON object. */
final class JsonCalls implements CallReader {
  private static final Pattern KEYED =
      Pattern.compile(
          "\"(?:tool_)?name\"\\s*:\\s*\"([^\"]+)\"\\s*,\\s*\"(?:arguments|parameters)\"\\s*:\\s*(?=\\{)");
  private static final Pattern NAMED =
      Pattern.compile("\\[TOOL_CALLS]([^\\[]+)(?:\\[CALL_ID]\\w+)?\\[ARGS](?=\\{)");

  private static final Pattern ADDRESSED =
      Pattern.compile("to=functions\\.([\\w.:-]+)[^{]*(?=\\{)");

  private static final Pattern SEPARATED =
      Pattern.compile(DeepSeekTokens.CALL + "([^<]+)" + DeepSeekTokens.SEPARATOR + "(?=\\{)");

  private final Pattern start;
  private int calls;
  private int depth;
  private boolean quoted;
  private boolean escaped;

  JsonCalls(ToolSyntax syntax) {
    start =
        switch (syntax) {
          case MISTRAL_NAMED -> NAMED;
          case HARMONY -> ADDRESSED;
          case DEEPSEEK -> SEPARATED;
          default -> KEYED;
        };
  }

  @Override
  public void read(StringBuilder text, Consumer<Event> events) {
    while (!text.isEmpty()) {
      if (depth == 0) {
        Matcher header = start.matcher(text);
        if (!header.find()) return;
        events.accept(new Event.Call(calls++, header.group(1)));
        text.delete(0, header.end());
      }
      int end = 0;
      do {
        take(text.charAt(end++));
      } while (depth > 0 && end < text.length());
      events.accept(new Event.Arguments(calls - 1, text.substring(0, end)));
      text.delete(0, end);
    }
  }

  private void take(char c) {
    if (c == '"' && !escaped) quoted = !quoted;
    escaped = c == '\\' && !escaped;
    if (!quoted) depth += c == '{' ? 1 : c == '}' ? -1 : 0;
  }
}
