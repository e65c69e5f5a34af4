package dev.adder.langchain4j;

import dev.adder.testing.RealModels;
import dev.langchain4j.model.chat.ChatModel;
import dev.langchain4j.model.chat.StreamingChatModel;
import dev.langchain4j.service.common.AbstractAiServiceIT;
import dev.langchain4j.service.common.AbstractStreamingAiServiceIT;
import java.util.List;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.extension.ExtendWith;

@RealModels.Needed
@ExtendWith(BeyondASmallModel.class)
class ServiceSuitesTest {
  @Nested
  class Whole extends AbstractAiServiceIT {
    @Override
    protected List<ChatModel> models() {
      return List.of(Models.chat());
    }
  }

  @Nested
  class Streamed extends AbstractStreamingAiServiceIT {
    @Override
    protected List<StreamingChatModel> models() {
      return List.of(Models.chat().streaming());
    }
  }
}
