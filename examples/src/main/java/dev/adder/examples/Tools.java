package dev.adder.examples;

import dev.adder.Adder;
import dev.adder.Chat;
import dev.adder.Model;
import dev.adder.Sampling;
import dev.adder.Tool;
import java.time.LocalTime;
import java.time.ZoneOffset;

/** Lets a model call a function. */
public final class Tools {
  private Tools() {}

  public static void main() {
    try (Model model = Adder.load("HuggingFaceTB/SmolLM2-135M-Instruct")) {
      record Nothing() {}
      Tool clock =
          Tool.of(
              "get_current_time",
              "Tells the time",
              Nothing.class,
              _ -> {
                System.out.println("The model looks at the clock.");
                return LocalTime.now(ZoneOffset.UTC).toString();
              });
      Chat chat = model.chat().use(clock);
      Sampling greedy = Sampling.defaults().withTemperature(0).withMaxTokens(60);
      System.out.println(chat.ask("What is the time now? Use the get_current_time tool.", greedy));
    }
  }
}
