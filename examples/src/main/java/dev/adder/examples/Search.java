package dev.adder.examples;

import dev.adder.Adder;
import dev.adder.Embedding;
import dev.adder.Model;
import dev.adder.Ranked;
import dev.adder.Sampling;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Answers a question from the text files in a folder: Search FOLDER QUESTION. */
public final class Search {
  private record Paragraph(String text, float[] vector) {
    double similarity(float[] other) {
      return IntStream.range(0, vector.length).mapToDouble(i -> vector[i] * other[i]).sum();
    }
  }

  private Search() {}

  public static void main(String[] args) throws IOException {
    String question = args[1];
    var texts = new ArrayList<String>();
    try (Stream<Path> files = Files.walk(Path.of(args[0]))) {
      for (Path file : files.filter(each -> each.toString().matches("(?i).*\\.(md|txt)")).toList())
        texts.addAll(List.of(Files.readString(file).split("(\\r?\\n){2,}", -1)));
    }
    try (Model embedder = Adder.load("sentence-transformers/all-MiniLM-L6-v2");
        Model reranker = Adder.load("cross-encoder/ms-marco-MiniLM-L6-v2");
        Model writer = Adder.load("HuggingFaceTB/SmolLM2-135M-Instruct")) {
      List<Embedding> vectors = embedder.embed(texts);
      float[] asked = embedder.embed(question).vector();
      List<String> near =
          IntStream.range(0, texts.size())
              .mapToObj(i -> new Paragraph(texts.get(i), vectors.get(i).vector()))
              .sorted(Comparator.comparingDouble(each -> -each.similarity(asked)))
              .limit(30)
              .map(Paragraph::text)
              .toList();
      List<String> best =
          reranker.rerank(question, near).stream().limit(2).map(Ranked::document).toList();
      String prompt = String.join("\n\n", best) + "\n\nAnswer from the text above: " + question;
      System.out.println(writer.chat().ask(prompt, Sampling.defaults().withTemperature(0)));
    }
  }
}
