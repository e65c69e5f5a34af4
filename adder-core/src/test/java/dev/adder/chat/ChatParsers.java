package dev.adder.chat;

import static org.assertj.core.api.Assertions.assertThat;

import dev.adder.engine.Spans;
import dev.adder.io.Json;
import dev.adder.text.Respelling;
import java.time.LocalDateTime;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/** Lets the fuzzer reach this package's parsers. */
public final class ChatParsers {
  private static final Tools TOOLS =
      new Tools(
          List.of(
              new Tools.Tool(
                  "f",
                  "Does it.",
                  Map.of("type", "object", "properties", Map.of("a", Map.of("type", "string"))),
                  false)),
          false,
          "",
          true);
  private static final List<Message.Call> CALLS =
      List.of(new Message.Call("call_1", "f", "{\"a\": \"é\\n\", \"b\": [1.5, {\"c\": null}]}"));

  private ChatParsers() {}

  /** Renders a conversation that has a call in it. */
  public static void render(String template) {
    var format = new ChatFormat(template, Json.object("bos_token", "<s>", "eos_token", "</s>"));
    List<Message> messages =
        List.of(
            Message.of("system", "Be brief."),
            Message.of("user", "Hi"),
            new Message("assistant", "", "", CALLS, ""),
            Message.result("call_1", "done"));
    format.render(
        new ChatRequest(messages, TOOLS, null, Map.of(), Integer.MAX_VALUE, false),
        LocalDateTime.of(2026, 1, 1, 0, 0));
  }

  /** Returns a call as a syntax writes it. */
  public static String call(ToolSyntax syntax) {
    return syntax.write("", CALLS).toString();
  }

  /** Reads an answer in every syntax, where the size of its pieces must not matter. */
  public static void read(String answer) {
    for (ToolSyntax syntax : ToolSyntax.values()) {
      for (ThoughtSyntax thoughts : ThoughtSyntax.values()) {
        var prompt =
            new Prompt(
                new int[0], true, false, TOOLS, syntax, thoughts, null, false, 0, Spans.NONE);
        assertThat(text(parse(prompt, answer, 1)))
            .as("%s, %s", syntax, thoughts)
            .isEqualTo(text(parse(prompt, answer, answer.length())));
      }
    }
  }

  static List<Event> parse(Prompt prompt, String text, int step) {
    var parser = new ReplyParser(prompt);
    Respelling tags = prompt.thoughts().asTags();
    var events = new ArrayList<Event>();
    for (int at = 0; at < text.length(); at += step) {
      String piece = text.substring(at, Math.min(text.length(), at + step));
      events.addAll(parser.accept(tags.accept(piece, false).toString(), false));
    }
    events.addAll(parser.accept(tags.accept("", true).toString(), true));
    return events;
  }

  private static String text(List<Event> events) {
    return events.stream().map(Event::text).collect(Collectors.joining());
  }
}
