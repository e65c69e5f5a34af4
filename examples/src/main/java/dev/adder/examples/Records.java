package dev.adder.examples;

import dev.adder.Adder;
import dev.adder.Description;
import dev.adder.Model;
import dev.adder.Sampling;

/** Gets an answer as a record. */
public final class Records {
  private Records() {}

  public static void main() {
    try (Model model = Adder.load("HuggingFaceTB/SmolLM2-135M-Instruct")) {
      record Person(String name, @Description("In years") int age) {}
      Sampling greedy = Sampling.defaults().withTemperature(0);
      Person person = model.chat().ask("Extract: Ada Lovelace died aged 36.", Person.class, greedy);
      System.out.println(person);
    }
  }
}
