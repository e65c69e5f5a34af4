package dev.adder.examples;

import dev.adder.Adder;
import dev.adder.Image;
import dev.adder.Model;
import java.nio.file.Path;

/** Says what a picture shows. */
final class Caption {
  private Caption() {}

  static void main(String[] arguments) {
    try (Model eyes = Adder.load("HuggingFaceTB/SmolVLM-256M-Instruct")) {
      System.out.println(eyes.chat().ask("What is this?", Image.of(Path.of(arguments[0]))));
    }
  }
}
