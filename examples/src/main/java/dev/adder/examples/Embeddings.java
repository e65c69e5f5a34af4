package dev.adder.examples;

import dev.adder.Adder;
import dev.adder.Model;
import java.util.stream.IntStream;

/** Compares two texts. */
public final class Embeddings {
  private Embeddings() {}

  public static void main() {
    try (Model encoder = Adder.load("sentence-transformers/all-MiniLM-L6-v2")) {
      float[] a = encoder.embed("A cat sleeps.").vector();
      float[] b = encoder.embed("A kitten naps.").vector();
      double cosine = IntStream.range(0, a.length).mapToDouble(i -> a[i] * b[i]).sum();
      System.out.println(cosine > 0.5 ? "Alike" : "Unlike");
    }
  }
}
