package dev.adder.chat;

import dev.adder.job.JobOutput;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import java.util.function.BooleanSupplier;
import java.util.stream.IntStream;

/**
 * An answer as reasoning, content and tool calls. It is read by one thread, and keeps what it has
 * given.
 */
public final class Reply {
  private final Answer answer;
  private final ReplyParser parser;
  private final StringBuilder reasoning = new StringBuilder();
  private final StringBuilder content = new StringBuilder();
  private final List<PartialCall> calls = new ArrayList<>();

  private int reasoningTokens;

  private record PartialCall(String id, String name, StringBuilder arguments) {}

  Reply(Answer answer) {
    this.answer = answer;
    parser = new ReplyParser(answer.prompt());
    answer.spareCalls(parser::isInCallAfter);
  }

  public Answer answer() {
    return answer;
  }

  public boolean hasEnded() {
    return answer.end().isPresent();
  }

  /**
   * Says whether the reply ended for want of tokens or room, rather than as the model or a stop
   * string would have it.
   */
  public boolean isCutShort() {
    return answer
        .end()
        .filter(end -> end != JobOutput.End.FINISHED && end != JobOutput.End.STOP_STRING)
        .isPresent();
  }

  /** Returns how many tokens it took to get to the end of the reasoning. */
  public int reasoningTokens() {
    return reasoningTokens;
  }

  /** Waits for one more token, and returns what is now certain, which may be nothing. */
  public List<Event> next(BooleanSupplier readerIsGone) {
    List<Event> events = parser.accept(answer.advance(readerIsGone), hasEnded());
    for (Event event : events) {
      switch (event) {
        case Event.Reasoning(String text) -> {
          reasoning.append(text);
          reasoningTokens = answer.tokens().size();
        }
        case Event.Content(String text) -> content.append(text);
        case Event.Call(_, String name) ->
            calls.add(
                new PartialCall(
                    UUID.randomUUID().toString().replace("-", "").substring(0, 24),
                    name,
                    new StringBuilder()));
        case Event.Arguments(int index, String text) -> calls.get(index).arguments.append(text);
      }
    }
    return events;
  }

  public Message.Call call(int index) {
    PartialCall call = calls.get(index);
    return new Message.Call(call.id, call.name, call.arguments.toString());
  }

  /** Returns all that has been read. */
  public Message message() {
    return new Message(
        "assistant",
        content.toString(),
        reasoning.toString(),
        IntStream.range(0, calls.size()).mapToObj(this::call).toList(),
        "");
  }
}
