package dev.adder.chat;

import dev.adder.AdderException;
import dev.adder.Response;
import dev.adder.Status;
import dev.adder.ToolCall;
import dev.adder.typed.RecordValues;
import java.util.List;
import java.util.Objects;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** A response of the public API. It keeps its failure, to throw at each reading. */
final class Reading implements Response {
  private static final Observer NOBODY = new Observer() {};

  private final @Nullable Reply reply;
  private @Nullable AdderException failure;
  private int openCall = -1;

  Reading(Answer answer) {
    reply = new Reply(answer);
  }

  private Reading(AdderException failure) {
    reply = null;
    this.failure = failure;
  }

  /** Reads an answer to its end, and throws nothing that belongs to this answer alone. */
  static Response whole(Supplier<Response> start) {
    try {
      Response response = start.get();
      response.read(NOBODY);
      return response;
    } catch (AdderException e) {
      return new Reading(e);
    }
  }

  @Override
  public Stream<String> stream() {
    return Pieces.stream(this::nextText, this::cancel);
  }

  /** Waits for more text, which is empty only at the end. */
  String nextText() {
    var text = new StringBuilder();
    var collector =
        new Observer() {
          @Override
          public void text(String piece) {
            text.append(piece);
          }
        };
    while (text.isEmpty() && !sound().hasEnded()) advance(collector);
    return text.toString();
  }

  @Override
  public void read(Observer observer) {
    try {
      while (!sound().hasEnded()) advance(observer);
    } catch (RuntimeException | Error e) {
      cancel();
      throw e;
    }
  }

  Message message() {
    return ended().message();
  }

  @Override
  public String text() {
    return message().content();
  }

  @Override
  public String reasoning() {
    return message().reasoning();
  }

  @Override
  public List<ToolCall> calls() {
    return message().calls().stream().map(Reading::published).toList();
  }

  @Override
  public <T extends Record> T as(Class<T> type) {
    String name = type.getSimpleName();
    return switch (ended().answer().end().orElseThrow()) {
      case FINISHED, STOP_STRING -> RecordValues.read(text(), type);
      case TOKEN_LIMIT ->
          throw Status.INVALID_ARGUMENT.error(
              "The token limit was reached before the %s was whole. Raise it.", name);
      case CONTEXT_FULL ->
          throw Status.CONTEXT_FULL.error(
              "The context filled before the %s was whole. Shorten the prompt.", name);
      case CANCELLED ->
          throw Status.CANCELLED.error("The answer was cancelled before the %s was whole.", name);
    };
  }

  @Override
  public Finish finish() {
    return switch (ended().answer().end().orElseThrow()) {
      case FINISHED -> message().calls().isEmpty() ? Finish.STOP : Finish.CALLS;
      case STOP_STRING -> Finish.STOP;
      case TOKEN_LIMIT, CONTEXT_FULL -> Finish.LENGTH;
      case CANCELLED -> Finish.CANCELLED;
    };
  }

  @Override
  public int promptTokens() {
    return ended().answer().promptTokens();
  }

  @Override
  public int answerTokens() {
    return ended().answer().tokens().size();
  }

  @Override
  public void cancel() {
    if (reply != null) reply.answer().cancel();
  }

  private Reply ended() {
    read(NOBODY);
    return sound();
  }

  private Reply sound() {
    if (failure != null) throw failure;
    return Objects.requireNonNull(reply);
  }

  private void advance(Observer observer) {
    Reply source = sound();
    List<Event> events;
    try {
      events = source.next(() -> false);
    } catch (AdderException e) {
      failure = e;
      throw e;
    }
    for (Event event : events) {
      switch (event) {
        case Event.Reasoning(String text) -> observer.reasoning(text);
        case Event.Content(String text) -> observer.text(text);
        case Event.Call(int index, _) -> {
          closeCall(observer);
          openCall = index;
        }
        case Event.Arguments(int index, String text) ->
            observer.arguments(index, source.call(index).id(), source.call(index).name(), text);
      }
    }
    if (source.hasEnded()) closeCall(observer);
  }

  private void closeCall(Observer observer) {
    if (openCall >= 0) observer.call(openCall, published(sound().call(openCall)));
  }

  private static ToolCall published(Message.Call call) {
    return new ToolCall(call.id(), call.name(), call.arguments());
  }
}
