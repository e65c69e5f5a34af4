package dev.adder.chat;

import dev.adder.Response;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.function.BiFunction;
import java.util.function.Consumer;
import java.util.stream.Stream;

/** Answers one message of a chat, running the tools that the model calls until it calls none. */
final class ToolLoop {
  private static final int MOST_ROUNDS = 16;

  private final List<Action> actions;
  private final BiFunction<List<Message>, Tools, Answer> start;
  private final Consumer<String> notices;
  private final List<Message> exchanges = new ArrayList<>();
  private volatile Answer answer;
  private Reading reading;
  private int rounds;

  /** Takes what starts an answer, given the calls and results so far and the tools on offer. */
  ToolLoop(
      List<Action> actions,
      BiFunction<List<Message>, Tools, Answer> start,
      Consumer<String> notices) {
    this.actions = actions;
    this.start = start;
    this.notices = notices;
    answer = start.apply(List.of(), Action.offer(actions, false));
    reading = new Reading(answer);
  }

  Stream<String> stream() {
    return Pieces.stream(this::nextText, () -> answer.cancel());
  }

  /** Runs to the end, and returns the answer that made no call. */
  Response last() {
    stream().forEach(_ -> {});
    return reading;
  }

  private String nextText() {
    String piece = reading.nextText();
    while (piece.isEmpty() && reading.finish() == Response.Finish.CALLS && runCalls()) {
      answer =
          start.apply(
              List.copyOf(exchanges),
              ++rounds < MOST_ROUNDS ? Action.offer(actions, false) : Tools.NONE);
      reading = new Reading(answer);
      piece = reading.nextText();
    }
    return piece;
  }

  /** Says whether the answer should go on. */
  private boolean runCalls() {
    exchanges.add(reading.message());
    for (Message.Call call : reading.message().calls()) {
      if (answer.wasCancelled()) break;
      exchanges.add(Message.result(call.id(), result(call)));
    }
    return !answer.wasCancelled();
  }

  private String result(Message.Call call) {
    Action tool =
        actions.stream().filter(each -> each.name().equals(call.name())).findFirst().orElseThrow();
    try {
      return tool.call(call.arguments());
    } catch (RuntimeException e) {
      // The model can often mend its call, or explain the failure.
      notices.accept("The tool " + tool.name() + " failed: " + e);
      return "Error: " + Objects.requireNonNullElse(e.getMessage(), e.getClass().getSimpleName());
    }
  }
}
