package dev.adder.examples;

import dev.adder.Adder;
import dev.adder.Listener;
import dev.adder.Model;
import dev.adder.Request;
import dev.adder.Response;
import dev.adder.Settings;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;

/** Loads a model with settings and progress, and cancels an answer. */
public final class Loading {
  private Loading() {}

  public static void main() {
    Listener progress =
        new Listener() {
          @Override
          public void progress(String file, long done, long total) {
            System.err.printf("%s: %,d of %,d bytes\r", file, done, total);
          }
        };
    Settings settings = Settings.defaults().withContext(2048).withListener(progress);
    try (Model model = Adder.load("HuggingFaceTB/SmolLM2-135M-Instruct", settings)) {
      Response response = model.answer(Request.of("Tell a long story."));
      CompletableFuture.delayedExecutor(1, TimeUnit.SECONDS).execute(response::cancel);
      System.out.println(response.text() + " (" + response.finish() + ")");
    }
  }
}
