package dev.adder.langchain4j;

import dev.adder.AdderException;
import dev.adder.testing.RealModels;
import dev.langchain4j.model.chat.ChatModel;
import dev.langchain4j.model.chat.StreamingChatModel;
import dev.langchain4j.model.chat.common.AbstractChatModelListenerIT;
import dev.langchain4j.model.chat.common.AbstractStreamingChatModelListenerIT;
import dev.langchain4j.model.chat.listener.ChatModelListener;
import java.util.List;
import org.junit.jupiter.api.Nested;

@RealModels.Needed
class ListenerSuitesTest {
  @Nested
  class Whole extends AbstractChatModelListenerIT {
    @Override
    protected ChatModel createModel(ChatModelListener listener) {
      return Models.chat()
          .withParameters(Models.parameters(temperature(), topP(), maxTokens()))
          .withListeners(List.of(listener));
    }

    @Override
    protected String modelName() {
      return Models.CHAT;
    }

    @Override
    protected ChatModel createFailingModel(ChatModelListener listener) {
      return Models.failing().withListeners(List.of(listener));
    }

    @Override
    protected Class<? extends Exception> expectedExceptionClass() {
      return AdderException.class;
    }
  }

  @Nested
  class Streamed extends AbstractStreamingChatModelListenerIT {
    @Override
    protected StreamingChatModel createModel(ChatModelListener listener) {
      return Models.chat()
          .withParameters(Models.parameters(temperature(), topP(), maxTokens()))
          .withListeners(List.of(listener))
          .streaming();
    }

    @Override
    protected String modelName() {
      return Models.CHAT;
    }

    @Override
    protected StreamingChatModel createFailingModel(ChatModelListener listener) {
      return Models.failing().withListeners(List.of(listener)).streaming();
    }

    @Override
    protected Class<? extends Exception> expectedExceptionClass() {
      return AdderException.class;
    }
  }
}
