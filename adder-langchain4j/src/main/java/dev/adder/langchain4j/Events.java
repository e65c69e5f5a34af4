package dev.adder.langchain4j;

import dev.adder.Request;
import dev.adder.Response;
import dev.adder.ToolCall;
import dev.langchain4j.model.chat.response.ChatModelStreamingEvent;
import dev.langchain4j.model.chat.response.CompleteResponse;
import dev.langchain4j.model.chat.response.CompleteToolCall;
import dev.langchain4j.model.chat.response.PartialResponse;
import dev.langchain4j.model.chat.response.PartialThinking;
import dev.langchain4j.model.chat.response.PartialToolCall;
import dev.langchain4j.model.chat.response.StreamingHandle;
import java.util.function.BiConsumer;

/** Turns the parts of an answer into LangChain4j's events. */
final class Events implements Response.Observer, StreamingHandle {
  private final Response response;
  private final BiConsumer<ChatModelStreamingEvent, StreamingHandle> receiver;
  private volatile boolean cancelled;
  // LangChain4j refuses a blank piece of arguments, and expects an empty object in one piece.
  private String heldArguments = "";

  private Events(Response response, BiConsumer<ChatModelStreamingEvent, StreamingHandle> receiver) {
    this.response = response;
    this.receiver = receiver;
  }

  static void run(
      AdderChatModel model,
      Request request,
      BiConsumer<ChatModelStreamingEvent, StreamingHandle> receiver) {
    var events = new Events(model.model().answer(request), receiver);
    events.response.read(events);
    events.send(new CompleteResponse(model.translate(events.response)));
  }

  @Override
  public void reasoning(String piece) {
    send(new PartialThinking(piece));
  }

  @Override
  public void text(String piece) {
    send(new PartialResponse(piece));
  }

  @Override
  public void arguments(int index, String id, String name, String piece) {
    heldArguments += piece;
    if (!heldArguments.isBlank() && !heldArguments.strip().equals("{"))
      sendArguments(index, id, name);
  }

  private void sendArguments(int index, String id, String name) {
    send(
        PartialToolCall.builder()
            .index(index)
            .id(id)
            .name(name)
            .partialArguments(heldArguments)
            .build());
    heldArguments = "";
  }

  @Override
  public void call(int index, ToolCall call) {
    if (!heldArguments.isBlank()) sendArguments(index, call.id(), call.name());
    heldArguments = "";
    send(new CompleteToolCall(index, AdderChatModel.translate(call)));
  }

  @Override
  public void cancel() {
    cancelled = true;
    response.cancel();
  }

  @Override
  public boolean isCancelled() {
    return cancelled;
  }

  private void send(ChatModelStreamingEvent event) {
    if (!cancelled) receiver.accept(event, this);
  }
}
