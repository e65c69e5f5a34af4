package dev.adder.examples;

import dev.adder.Adder;
import dev.adder.Chat;
import dev.adder.Model;
import dev.adder.Sampling;
import dev.adder.Tool;

/** Lets a model call a function. The smaller SmolLM2 models seldom choose to. */
public final class Tools {
  private Tools() {}

  public static void main() {
    try (Model model = Adder.load("HuggingFaceTB/SmolLM2-1.7B-Instruct")) {
      record Place(String city) {}
      Tool weather =
          Tool.of(
              "get_weather",
              "Gives the weather in a city",
              Place.class,
              place -> "Sunny and 21 degrees in " + place.city());
      Chat chat = model.chat().use(weather);
      Sampling greedy = Sampling.defaults().withTemperature(0).withMaxTokens(60);
      System.out.println(chat.ask("What is the weather in Paris?", greedy));
    }
  }
}
