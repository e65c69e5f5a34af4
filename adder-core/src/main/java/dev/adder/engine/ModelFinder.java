package dev.adder.engine;

import dev.adder.AdderException;
import dev.adder.Listener;
import dev.adder.Settings;
import dev.adder.Status;
import dev.adder.format.Checkpoint;
import dev.adder.hub.Hub;
import dev.adder.hub.Inspection;
import dev.adder.model.Architecture;
import dev.adder.model.Whisper;
import dev.adder.text.TextProfile;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;

/** Finds a model by its name, and downloads no weights that could not then be run. */
public final class ModelFinder implements Inspection {
  private final boolean readsText;

  /** Takes whether the model's own tokenizer must be readable too. */
  public ModelFinder(boolean readsText) {
    this.readsText = readsText;
  }

  /** Returns a hub that refuses such models. */
  public static Hub hub(Listener listener) {
    return hub(listener, false);
  }

  private static Hub hub(Listener listener, boolean readsText) {
    return new Hub(System.getenv(), listener).inspecting(new ModelFinder(readsText));
  }

  public static Checkpoint open(String model, Listener listener) {
    return Checkpoint.open(hub(listener).locate(model, false));
  }

  /** Opens a model whose own tokenizer is needed too, unless the settings name another. */
  public static Checkpoint openForText(String model, Settings settings) {
    return Checkpoint.open(
        hub(settings.listener(), settings.tokenizer().isEmpty()).locate(model, false));
  }

  @Override
  public boolean isWholeHeader(MemorySegment start) {
    return Checkpoint.hasWholeHeader(start);
  }

  @Override
  public void check(Path outline) {
    try (Checkpoint checkpoint = Checkpoint.open(outline)) {
      if (Whisper.isOf(checkpoint)) new Whisper(checkpoint).programs();
      else Architecture.programOf(checkpoint, matrix -> matrix);
      if (readsText) TextProfile.of(checkpoint);
    } catch (AdderException e) {
      // What looks damaged may only be an outline's missing values, or a transfer that broke.
      if (e.status() == Status.UNSUPPORTED) throw e;
    }
  }
}
