package dev.adder.langchain4j;

import dev.langchain4j.model.chat.response.ChatModelStreamingEvent;
import dev.langchain4j.model.chat.response.CompleteResponse;
import dev.langchain4j.model.chat.response.CompleteToolCall;
import dev.langchain4j.model.chat.response.PartialResponse;
import dev.langchain4j.model.chat.response.PartialResponseContext;
import dev.langchain4j.model.chat.response.PartialThinking;
import dev.langchain4j.model.chat.response.PartialThinkingContext;
import dev.langchain4j.model.chat.response.PartialToolCall;
import dev.langchain4j.model.chat.response.PartialToolCallContext;
import dev.langchain4j.model.chat.response.StreamingChatResponseHandler;
import dev.langchain4j.model.chat.response.StreamingHandle;

/** Calls a handler. LangChain4j has a stream outlive what its handler throws. */
record Callbacks(StreamingChatResponseHandler handler) {
  void pass(ChatModelStreamingEvent event, StreamingHandle handle) {
    try {
      switch (event) {
        case PartialResponse text ->
            handler.onPartialResponse(text, new PartialResponseContext(handle));
        case PartialThinking thought ->
            handler.onPartialThinking(thought, new PartialThinkingContext(handle));
        case PartialToolCall call ->
            handler.onPartialToolCall(call, new PartialToolCallContext(handle));
        case CompleteToolCall call -> handler.onCompleteToolCall(call);
        case CompleteResponse end -> handler.onCompleteResponse(end.chatResponse());
        default -> handler.onUnmappedRawEvent(event);
      }
    } catch (RuntimeException e) {
      fail(e);
    }
  }

  void fail(Throwable failure) {
    try {
      handler.onError(failure);
    } catch (RuntimeException e) {
      System.getLogger("dev.adder")
          .log(System.Logger.Level.WARNING, "A handler's onError failed.", e);
    }
  }
}
