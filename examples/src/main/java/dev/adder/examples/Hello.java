package dev.adder.examples;

import dev.adder.Adder;
import dev.adder.Chat;
import dev.adder.Model;

/** Streams an answer. */
public final class Hello {
  private Hello() {}

  public static void main() {
    try (Model model = Adder.load("HuggingFaceTB/SmolLM2-135M-Instruct")) {
      Chat chat = model.chat();
      chat.stream("Why is the sky blue?").forEach(System.out::print);
    }
  }
}
