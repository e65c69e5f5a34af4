package dev.adder.spring;

import dev.adder.Model;
import dev.adder.Status;
import dev.adder.TranscriptionOptions;
import java.io.IOException;
import org.springframework.ai.audio.transcription.AudioTranscription;
import org.springframework.ai.audio.transcription.AudioTranscriptionOptions;
import org.springframework.ai.audio.transcription.AudioTranscriptionPrompt;
import org.springframework.ai.audio.transcription.AudioTranscriptionResponse;
import org.springframework.ai.audio.transcription.TranscriptionModel;
import org.springframework.core.io.Resource;
import reactor.core.publisher.Flux;
import reactor.core.publisher.Mono;
import reactor.core.scheduler.Schedulers;

/** Transcribes Spring's resources with a Whisper. */
public final class AdderTranscriptionModel implements TranscriptionModel {
  private final Model model;
  private final TranscriptionOptions options;

  private AdderTranscriptionModel(Model model, TranscriptionOptions options) {
    this.model = model;
    this.options = options;
  }

  /** Wraps a Whisper. */
  public static AdderTranscriptionModel of(Model model) {
    return new AdderTranscriptionModel(model, TranscriptionOptions.defaults());
  }

  /** Returns a copy with other options, such as a language. */
  public AdderTranscriptionModel withOptions(TranscriptionOptions others) {
    return new AdderTranscriptionModel(model, others);
  }

  @Override
  public AudioTranscriptionResponse call(AudioTranscriptionPrompt prompt) {
    AudioTranscriptionOptions foreign = prompt.getOptions();
    if (foreign != null)
      throw Status.UNSUPPORTED.error(
          "The prompt has another provider's options. Use AdderTranscriptionModel.withOptions.");
    Resource audio = prompt.getInstructions();
    try {
      var transcript =
          audio.isFile()
              ? model.transcribe(audio.getFile().toPath(), options)
              : model.transcribe(audio.getContentAsByteArray(), options);
      return new AudioTranscriptionResponse(new AudioTranscription(transcript.text()));
    } catch (IOException e) {
      throw Status.NOT_FOUND
          .error("%s cannot be read. Check that it exists.", audio.getDescription())
          .because(e);
    }
  }

  /** Gives the whole text as one element. */
  @Override
  public Flux<AudioTranscriptionResponse> stream(AudioTranscriptionPrompt prompt) {
    return Mono.fromCallable(() -> call(prompt)).subscribeOn(Schedulers.boundedElastic()).flux();
  }
}
