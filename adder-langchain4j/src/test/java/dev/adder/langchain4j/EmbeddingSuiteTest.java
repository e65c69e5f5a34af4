package dev.adder.langchain4j;

import dev.adder.testing.RealModels;
import dev.langchain4j.data.message.ImageContent;
import dev.langchain4j.model.embedding.EmbeddingModel;
import dev.langchain4j.model.embedding.common.AbstractEmbeddingModelIT;
import dev.langchain4j.model.embedding.listener.EmbeddingModelListener;
import java.util.List;

@RealModels.Needed
class EmbeddingSuiteTest extends AbstractEmbeddingModelIT {
  private static EmbeddingModel wrapping(String name) {
    return AdderEmbeddingModel.of(RealModels.shared(name), name);
  }

  @Override
  protected List<EmbeddingModel> models() {
    return List.of(wrapping(RealModels.ENCODER));
  }

  @Override
  protected EmbeddingModel modelWith(EmbeddingModelListener listener) {
    return wrapping(RealModels.ENCODER).addListener(listener);
  }

  @Override
  protected EmbeddingModel failingModelWith(EmbeddingModelListener listener) {
    return wrapping(Models.CHAT).addListener(listener);
  }

  @Override
  protected boolean supportsInputTypeParameter() {
    return false;
  }

  @Override
  protected boolean supportsDimensionsParameter() {
    return false;
  }

  @Override
  protected boolean supportsImageInput() {
    return false;
  }

  @Override
  protected boolean supportsInterleavedInput() {
    return false;
  }

  // The suite would download its picture.
  @Override
  protected ImageContent catImage() {
    return ImageContent.from("AAAA", "image/png");
  }
}
