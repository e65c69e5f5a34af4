package dev.adder.langchain4j;

import dev.adder.testing.RealModels;
import dev.langchain4j.data.message.ImageContent;
import dev.langchain4j.model.chat.ChatModel;
import dev.langchain4j.model.chat.common.AbstractChatModelIT;
import dev.langchain4j.model.chat.request.ChatRequestParameters;
import java.util.List;
import org.junit.jupiter.api.extension.ExtendWith;

@RealModels.Needed
@ExtendWith(BeyondASmallModel.class)
class ChatSuiteTest extends AbstractChatModelIT {
  @Override
  protected List<ChatModel> models() {
    return List.of(Models.chat());
  }

  @Override
  protected ChatModel createModelWith(ChatRequestParameters parameters) {
    return Models.chat().withParameters(parameters);
  }

  @Override
  protected ChatRequestParameters createIntegrationSpecificParameters(int tokens) {
    return ChatRequestParameters.builder().maxOutputTokens(tokens).build();
  }

  @Override
  protected boolean supportsChatAsync() {
    return true;
  }

  @Override
  protected boolean supportsModelNameParameter() {
    return false;
  }

  @Override
  protected boolean supportsSingleImageInputAsBase64EncodedString() {
    return false;
  }

  @Override
  protected boolean supportsSingleImageInputAsPublicURL() {
    return false;
  }

  // The suite would download its picture.
  @Override
  protected ImageContent catImageContentBase64() {
    return ImageContent.from("AAAA", "image/png");
  }
}
