package dev.adder.chat;

import dev.adder.AdderException;
import dev.adder.Model;
import dev.adder.Settings;
import dev.adder.backend.NativeAccess;
import dev.adder.engine.ModelFinder;
import dev.adder.format.Checkpoint;
import dev.adder.job.Occupancy;
import dev.adder.model.Whisper;
import java.util.Optional;

/** A model of any kind, with what a pool needs to know of it. */
public sealed interface PooledModel extends Model permits TextModel, SpeechModel {
  /** Opens a model and reads its weights. */
  static PooledModel load(String model, Settings settings) {
    NativeAccess.check(settings.listener());
    Checkpoint checkpoint = ModelFinder.openForText(model, settings);
    boolean hears;
    try {
      hears = Whisper.isOf(checkpoint);
    } catch (RuntimeException e) {
      checkpoint.close();
      throw e;
    }
    return hears
        ? new SpeechModel(checkpoint, settings)
        : TextModel.open(checkpoint, settings).loaded();
  }

  /** Names the back end. */
  String device();

  /** Returns how many requests it works on at once. */
  int places();

  /** Returns about how much of its devices' memory the weights, keys and values take now. */
  long heldBytes();

  Occupancy occupancy();

  /** Returns why the model can no longer be used, if its files have changed. */
  Optional<AdderException> damage();

  /** Does now what the first requests would otherwise wait for. */
  default void warmUp() {}
}
