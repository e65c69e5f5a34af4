package dev.adder.langchain4j;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.adder.Model;
import dev.adder.testing.RealModels;
import dev.adder.testing.Retrieval;
import dev.langchain4j.data.segment.TextSegment;
import dev.langchain4j.model.scoring.ScoringModel;
import dev.langchain4j.model.scoring.request.ScoringRequest;
import dev.langchain4j.rag.content.Content;
import dev.langchain4j.rag.content.aggregator.ReRankingContentAggregator;
import dev.langchain4j.rag.query.Query;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class ScoringTest {
  @Test
  void scoresKeepTheOrderOfTheirTexts() {
    try (Model model = Retrieval.load("bert-reranker")) {
      ScoringModel scorer = AdderScoringModel.of(model, "seeded");
      var request =
          ScoringRequest.builder().query(Retrieval.QUERY).documents(Retrieval.DOCUMENTS).build();
      List<Double> scores = scorer.scoreAsync(request).join().scores();
      for (int i = 0; i < scores.size(); i++)
        assertThat(scores.get(i))
            .isCloseTo(1 / (1 + Math.exp(-Retrieval.logit("bert-reranker", i))), within(1e-5));
      assertThat(scorer.score(Retrieval.DOCUMENTS.getLast(), Retrieval.QUERY).content())
          .isEqualTo(scores.getLast());
    }
  }

  @Test
  @RealModels.Needed
  void theAggregatorKeepsWhatAnswers() {
    var aggregator =
        ReRankingContentAggregator.builder()
            .scoringModel(AdderScoringModel.of(RealModels.shared(RealModels.RERANKER), "mini"))
            .minScore(0.5)
            .build();
    List<Content> found =
        Stream.of("Cats sleep a lot.", "The shop opens at nine.").map(Content::from).toList();
    assertThat(aggregator.aggregate(Map.of(Query.from(Retrieval.QUERY), List.of(found))))
        .extracting(Content::textSegment)
        .extracting(TextSegment::text)
        .containsExactly("The shop opens at nine.");
  }
}
