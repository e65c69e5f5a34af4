package dev.adder.langchain4j;

import dev.adder.Request;
import dev.langchain4j.model.chat.Capability;
import dev.langchain4j.model.chat.StreamingChatModel;
import dev.langchain4j.model.chat.listener.ChatModelListener;
import dev.langchain4j.model.chat.request.ChatRequest;
import dev.langchain4j.model.chat.request.ChatRequestParameters;
import dev.langchain4j.model.chat.response.ChatModelStreamingEvent;
import dev.langchain4j.model.chat.response.StreamingChatResponseHandler;
import java.util.List;
import java.util.Set;
import java.util.concurrent.Flow;
import java.util.concurrent.SubmissionPublisher;

/** Streams each answer from a virtual thread of its own. */
record Streaming(AdderChatModel whole) implements StreamingChatModel {
  @Override
  public void doChat(ChatRequest given, StreamingChatResponseHandler handler) {
    Request request = whole.translate(given);
    Thread.startVirtualThread(
        () -> {
          var callbacks = new Callbacks(handler);
          try {
            Events.run(whole, request, callbacks::pass);
          } catch (RuntimeException | Error e) {
            callbacks.fail(e);
          }
        });
  }

  @Override
  public Flow.Publisher<ChatModelStreamingEvent> doChat(ChatRequest given) {
    return subscriber -> {
      // Its small buffer holds the model back to the subscriber's pace.
      var publisher =
          new SubmissionPublisher<ChatModelStreamingEvent>(Thread::startVirtualThread, 8);
      publisher.subscribe(subscriber);
      Thread.startVirtualThread(
          () -> {
            try {
              Events.run(
                  whole,
                  whole.translate(given),
                  (event, handle) -> {
                    if (publisher.hasSubscribers()) publisher.submit(event);
                    else handle.cancel();
                  });
              publisher.close();
            } catch (RuntimeException | Error e) {
              publisher.closeExceptionally(e);
            }
          });
    };
  }

  @Override
  public ChatRequestParameters defaultRequestParameters() {
    return whole.defaultRequestParameters();
  }

  @Override
  public List<ChatModelListener> listeners() {
    return whole.listeners();
  }

  @Override
  public Set<Capability> supportedCapabilities() {
    return whole.supportedCapabilities();
  }
}
