package dev.adder.chat;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.adder.Embedding;
import dev.adder.EmbeddingOptions;
import dev.adder.io.Metadata;
import dev.adder.testing.Fixtures;
import dev.adder.testing.RealModels;
import dev.adder.testing.Retrieval;
import dev.adder.text.Text;
import dev.adder.text.TextProfile;
import dev.adder.text.Tokenizer;
import java.util.List;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

/** Published models, against what real_retrieval_fixtures.py recorded. */
@RealModels.Needed
@Tag("slow")
class RealRetrievalTest {
  private static final Metadata EXPECTED =
      Metadata.read(Fixtures.TEXT.resolveSibling("real-retrieval.json"));
  private static final List<String> TEXTS = EXPECTED.list("texts", String.class);

  static List<String> embedders() {
    return EXPECTED.object("vectors").keys();
  }

  @ParameterizedTest
  @MethodSource("embedders")
  void vectorsAreThoseOfSentenceTransformers(String name) {
    try (TextModel model = Retrieval.load(RealModels.path(name), Fixtures.quiet())) {
      List<Embedding> made = model.embed(TEXTS, EmbeddingOptions.defaults().withTruncate(true));
      // A distance of 0.001 is a cosine of 0.9999995.
      for (int i = 0; i < TEXTS.size(); i++)
        assertThat(
                Retrieval.distance(
                    made.get(i).vector(), (List<?>) EXPECTED.object("vectors").list(name).get(i)))
            .isLessThan(0.001);
    }
  }

  @Test
  void logitsAreThoseOfItsCrossEncoder() {
    List<Double> logits = EXPECTED.list("logits", Double.class);
    try (TextModel model = Retrieval.load(RealModels.path(RealModels.RERANKER), Fixtures.quiet())) {
      assertThat(model.rerank(EXPECTED.text("query"), TEXTS.subList(0, logits.size())))
          .allSatisfy(
              each -> assertThat(each.logit()).isCloseTo(logits.get(each.index()), within(0.001)));
    }
  }

  @Test
  void theUnigramTokenizerGivesTheIdsOfTokenizers() {
    Tokenizer tokenizer =
        TextProfile.open(
                Fixtures.downloaded(hub -> hub.locate("FacebookAI/xlm-roberta-base", true)))
            .tokenizer();
    Metadata ids = EXPECTED.object("ids");
    for (String text : ids.keys())
      assertThat(tokenizer.encode(Text.trusted(text), true))
          .as(text)
          .containsExactly(ids.list(text, Long.class).stream().mapToInt(Long::intValue).toArray());
  }
}
