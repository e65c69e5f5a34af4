package dev.adder.speech;

import dev.adder.AdderException;
import dev.adder.Listener;
import dev.adder.Settings;
import dev.adder.Status;
import dev.adder.Transcript;
import dev.adder.TranscriptionOptions;
import dev.adder.engine.Engine;
import dev.adder.format.Checkpoint;
import dev.adder.io.MappedFile;
import dev.adder.job.Occupancy;
import dev.adder.text.TextProfile;
import java.util.Optional;
import java.util.concurrent.Semaphore;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.function.Supplier;

/** A loaded Whisper. Threads may share it, and close it at any time. */
public final class Recogniser implements AutoCloseable {
  final WhisperTokens names;
  final Spectrogram spectrogram;
  final Batcher batcher;
  final SpeechNetwork network;

  private final Checkpoint checkpoint;
  // Each has a process that decodes it.
  private final Semaphore openSounds;

  /** Takes over a checkpoint, and reads its weights. */
  public Recogniser(Checkpoint checkpoint, Settings settings) {
    this.checkpoint = checkpoint;
    try {
      if (settings.qualityLossy()
          || settings.weights().isPresent()
          || settings.kv().isPresent()
          || settings.exact()
          || !settings.draft().orElse(Settings.DRAFT_NONE).equals(Settings.DRAFT_NONE)
          || !settings.adapters().isEmpty())
        throw Status.UNSUPPORTED.error(
            "A model for speech runs as it is stored. Leave out options that round, draft or adapt,"
                + " and --exact; whisper.cpp's quantised files are smaller.");
      SpeechPrograms programs = SpeechPrograms.of(checkpoint);
      names =
          new WhisperTokens(
              checkpoint,
              programs.generation(),
              TextProfile.of(Engine.textFiles(checkpoint, settings)).tokenizer(),
              programs.decoder().vocabulary(),
              programs.whisper().rows());
      spectrogram = new Spectrogram(programs.whisper().melBands());
      batcher = new Batcher(() -> SpeechNetwork.load(programs, settings));
    } catch (RuntimeException | Error e) {
      checkpoint.close();
      throw e;
    }
    network = batcher.network();
    openSounds = new Semaphore(4 * network.places, true);
  }

  /** Returns the name in English of a transcript's language. */
  public static String languageName(String code) {
    return WhisperTokens.nameOf(code);
  }

  /**
   * Checks the options, and then opens and reads a sound. A reader hears of each segment as it is
   * found.
   */
  public Transcript transcribe(
      Supplier<Sound> source,
      TranscriptionOptions options,
      Listener listener,
      BooleanSupplier isGone,
      Consumer<Transcript.Segment> reader) {
    var transcription = new Transcription(this, options, listener, isGone);
    checkpoint.checkUnchanged();
    batcher.acquire(openSounds, isGone);
    try (Sound sound = source.get()) {
      return transcription.run(sound, reader);
    } finally {
      openSounds.release();
      // A change of the files explains any other failure, and spoils any result.
      checkpoint.checkUnchanged();
    }
  }

  public String description() {
    return network.description();
  }

  /** Returns how many recordings are decoded at once. */
  public int places() {
    return network.places;
  }

  public int textPositions() {
    return network.textPositions;
  }

  public long heldBytes() {
    return network.heldBytes();
  }

  public Occupancy occupancy() {
    return batcher.occupancy();
  }

  public Optional<AdderException> damage() {
    return checkpoint.files().stream()
        .filter(MappedFile::hasChanged)
        .findFirst()
        .map(MappedFile::changed);
  }

  @Override
  public synchronized void close() {
    batcher.close();
    if (checkpoint.mapping().scope().isAlive()) checkpoint.close();
  }
}
