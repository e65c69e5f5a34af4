package dev.adder.langchain4j;

import dev.adder.Adder;
import dev.adder.Model;
import dev.adder.testing.Fixtures;
import dev.adder.testing.RealModels;
import dev.langchain4j.data.message.ImageContent;
import dev.langchain4j.model.embedding.EmbeddingModel;
import dev.langchain4j.model.embedding.common.AbstractEmbeddingModelIT;
import dev.langchain4j.model.embedding.listener.EmbeddingModelListener;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.io.TempDir;

@RealModels.Needed
class EmbeddingSuiteTest extends AbstractEmbeddingModelIT {
  private static Model prompted;

  // The suite expects a query's vector to differ from a document's, and MiniLM has no prompts.
  @BeforeAll
  static void addPrompts(@TempDir Path folder) throws IOException {
    Fixtures.copyFolder(RealModels.path(RealModels.ENCODER), folder);
    Files.writeString(
        folder.resolve("config_sentence_transformers.json"),
        "{\"prompts\": {\"query\": \"query: \"}}");
    prompted = Adder.load(folder.toString(), Fixtures.quiet());
  }

  @AfterAll
  static void close() {
    if (prompted != null) prompted.close();
  }

  private static EmbeddingModel wrapping(String name) {
    return AdderEmbeddingModel.of(RealModels.shared(name), name);
  }

  @Override
  protected List<EmbeddingModel> models() {
    return List.of(AdderEmbeddingModel.of(prompted, RealModels.ENCODER));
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
