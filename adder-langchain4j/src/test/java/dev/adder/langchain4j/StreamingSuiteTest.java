package dev.adder.langchain4j;

import dev.adder.testing.RealModels;
import dev.langchain4j.data.message.ImageContent;
import dev.langchain4j.model.chat.StreamingChatModel;
import dev.langchain4j.model.chat.common.AbstractStreamingChatModelIT;
import dev.langchain4j.model.chat.common.StreamingMode;
import dev.langchain4j.model.chat.listener.ChatModelListener;
import dev.langchain4j.model.chat.request.ChatRequestParameters;
import java.util.List;
import org.junit.jupiter.api.extension.ExtendWith;

@RealModels.Needed
@ExtendWith(BeyondASmallModel.class)
class StreamingSuiteTest extends AbstractStreamingChatModelIT {
  @Override
  protected List<StreamingChatModel> baseModels() {
    return List.of(Models.chat().streaming());
  }

  @Override
  protected List<StreamingMode> streamingModes() {
    return List.of(StreamingMode.values());
  }

  @Override
  protected StreamingChatModel createModelWith(ChatRequestParameters parameters) {
    return Models.chat().withParameters(parameters).streaming();
  }

  @Override
  public StreamingChatModel createModelWith(ChatModelListener listener) {
    return Models.chat().withListeners(List.of(listener)).streaming();
  }

  @Override
  protected ChatRequestParameters createIntegrationSpecificParameters(int tokens) {
    return ChatRequestParameters.builder().maxOutputTokens(tokens).build();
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
