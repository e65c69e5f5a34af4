package dev.adder.spring;

import dev.adder.Model;
import dev.adder.Status;
import java.util.List;
import org.springframework.ai.document.Document;
import org.springframework.ai.rag.Query;
import org.springframework.ai.rag.postretrieval.document.DocumentPostProcessor;

/** Orders retrieved documents by a reranker, best first, and gives each its score from 0 to 1. */
public final class AdderReranker implements DocumentPostProcessor {
  private final Model model;
  private final int top;

  private AdderReranker(Model model, int top) {
    this.model = model;
    this.top = top;
  }

  /** Wraps a reranker, and keeps every document. */
  public static AdderReranker of(Model model) {
    return new AdderReranker(model, Integer.MAX_VALUE);
  }

  /** Returns a copy that keeps only the best few. */
  public AdderReranker withTopN(int count) {
    if (count < 1)
      throw Status.INVALID_ARGUMENT.error(
          "The number of documents to keep is %d. Make it 1 or more.", count);
    return new AdderReranker(model, count);
  }

  @Override
  public List<Document> process(Query query, List<Document> documents) {
    List<String> texts = documents.stream().map(AdderReranker::textOf).toList();
    return model.rerank(query.text(), texts).stream()
        .limit(top)
        .map(each -> documents.get(each.index()).mutate().score(each.score()).build())
        .toList();
  }

  private static String textOf(Document document) {
    String text = document.getText();
    if (text == null)
      throw Status.UNSUPPORTED.error(
          "The document %s is not text, so it cannot be scored. Filter it out first.",
          document.getId());
    return text;
  }
}
