package dev.adder.examples;

import dev.adder.Adder;
import dev.adder.Model;
import dev.adder.Request;
import dev.adder.Response;
import dev.adder.Sampling;
import java.util.stream.Stream;

/** Answers many questions together. */
public final class Batches {
  private Batches() {}

  public static void main() {
    try (Model model = Adder.load("HuggingFaceTB/SmolLM2-135M-Instruct")) {
      Sampling brief = Sampling.defaults().withTemperature(0).withMaxTokens(10);
      Stream<Request> requests =
          Stream.of("France", "Italy", "Japan")
              .map(land -> Request.of("What is the capital of " + land + "?").withSampling(brief));
      model.answerAll(requests).map(Response::text).forEach(System.out::println);
    }
  }
}
