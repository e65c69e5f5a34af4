package dev.adder.chat;

import dev.adder.AdderException;
import dev.adder.Chat;
import dev.adder.Embedding;
import dev.adder.EmbeddingOptions;
import dev.adder.Listener;
import dev.adder.Model;
import dev.adder.Ranked;
import dev.adder.Request;
import dev.adder.Response;
import dev.adder.Sampling;
import dev.adder.Settings;
import dev.adder.Status;
import dev.adder.Transcript;
import dev.adder.TranscriptionOptions;
import dev.adder.backend.NativeAccess;
import dev.adder.engine.ModelFinder;
import dev.adder.format.Checkpoint;
import dev.adder.io.Spool;
import dev.adder.job.Occupancy;
import dev.adder.model.Whisper;
import dev.adder.speech.Recogniser;
import dev.adder.speech.Sound;
import dev.adder.speech.SoundFile;
import java.io.ByteArrayInputStream;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import java.util.stream.Stream;

/** A model that transcribes, and refuses all else. */
public final class SpeechModel implements PooledModel {
  private final Recogniser recogniser;
  private final Listener listener;

  SpeechModel(Checkpoint checkpoint, Settings settings) {
    recogniser = new Recogniser(checkpoint, settings);
    listener = settings.listener();
  }

  /** Loads a model, unless its headers show that it is of another kind. */
  public static SpeechModel load(String model, Settings settings) {
    NativeAccess.check(settings.listener());
    Checkpoint checkpoint = ModelFinder.openForText(model, settings);
    if (Whisper.isOf(checkpoint)) return new SpeechModel(checkpoint, settings);
    checkpoint.close();
    throw cannotHear();
  }

  public static AdderException cannotHear() {
    return Status.UNSUPPORTED.error(
        "The model cannot hear. Use a Whisper, such as openai/whisper-small.");
  }

  /** Returns the name in English of a transcript's language. */
  public static String languageName(String code) {
    return Recogniser.languageName(code);
  }

  /** Transcribes a file that messages call by a name, and passes on each segment as it is found. */
  public Transcript transcribe(
      Path file,
      String name,
      TranscriptionOptions options,
      Listener told,
      Caller caller,
      Consumer<Transcript.Segment> reader) {
    return recogniser.transcribe(
        () -> new SoundFile(file, name, told::notice), options, told, caller.isGone(), reader);
  }

  @Override
  public Transcript transcribe(Path recording, TranscriptionOptions options) {
    try (Spool file = Spool.of(recording)) {
      return transcribe(
          file.path(), recording.toString(), options, listener, Caller.READER, _ -> {});
    }
  }

  @Override
  public Transcript transcribe(byte[] recording, TranscriptionOptions options) {
    try (Spool file = Spool.of(new ByteArrayInputStream(recording))) {
      return transcribe(file.path(), "The recording", options, listener, Caller.READER, _ -> {});
    }
  }

  @Override
  public Transcript transcribe(float[] samples, TranscriptionOptions options) {
    return recogniser.transcribe(
        () -> Sound.of(samples), options, listener, Caller.READER.isGone(), _ -> {});
  }

  @Override
  public String device() {
    return recogniser.description();
  }

  @Override
  public int places() {
    return recogniser.places();
  }

  @Override
  public int context() {
    return recogniser.textPositions();
  }

  @Override
  public long heldBytes() {
    return recogniser.heldBytes();
  }

  @Override
  public Occupancy occupancy() {
    return recogniser.occupancy();
  }

  @Override
  public Optional<AdderException> damage() {
    return recogniser.damage();
  }

  @Override
  public void close() {
    recogniser.close();
  }

  @Override
  public Chat chat() {
    throw Whisper.onlyTranscribes();
  }

  @Override
  public Chat chat(String system) {
    throw Whisper.onlyTranscribes();
  }

  @Override
  public Stream<String> complete(String prompt, Sampling sampling) {
    throw Whisper.onlyTranscribes();
  }

  @Override
  public Response answer(Request request) {
    throw Whisper.onlyTranscribes();
  }

  @Override
  public Stream<Response> answerAll(Stream<Request> requests) {
    throw Whisper.onlyTranscribes();
  }

  @Override
  public List<Embedding> embed(List<String> texts) {
    throw Whisper.onlyTranscribes();
  }

  @Override
  public List<Embedding> embed(List<String> texts, EmbeddingOptions options) {
    throw Whisper.onlyTranscribes();
  }

  @Override
  public Stream<Embedding> embedAll(Stream<String> texts, EmbeddingOptions options) {
    throw Whisper.onlyTranscribes();
  }

  @Override
  public List<Ranked> rerank(String query, List<String> documents) {
    throw Whisper.onlyTranscribes();
  }

  @Override
  public int countTokens(Request request) {
    throw Whisper.onlyTranscribes();
  }

  @Override
  public Model withAdapter(String name) {
    throw Whisper.onlyTranscribes();
  }
}
