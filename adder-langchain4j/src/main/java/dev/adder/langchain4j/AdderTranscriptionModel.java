package dev.adder.langchain4j;

import dev.adder.Model;
import dev.adder.Status;
import dev.adder.TranscriptionOptions;
import dev.langchain4j.data.audio.Audio;
import dev.langchain4j.model.audio.AudioTranscriptionModel;
import dev.langchain4j.model.audio.AudioTranscriptionRequest;
import dev.langchain4j.model.audio.AudioTranscriptionResponse;
import java.util.Base64;
import java.util.Objects;

/** Transcribes LangChain4j's audio with a Whisper. */
public final class AdderTranscriptionModel implements AudioTranscriptionModel {
  private final Model model;

  private AdderTranscriptionModel(Model model) {
    this.model = model;
  }

  /** Wraps a Whisper. */
  public static AdderTranscriptionModel of(Model model) {
    return new AdderTranscriptionModel(model);
  }

  @Override
  public AudioTranscriptionResponse transcribe(AudioTranscriptionRequest request) {
    var options =
        TranscriptionOptions.defaults()
            .withLanguage(Objects.toString(request.language(), ""))
            .withPrompt(Objects.toString(request.prompt(), ""))
            .withTemperature(Objects.requireNonNullElse(request.temperature(), 0.0));
    return AudioTranscriptionResponse.from(
        model.transcribe(bytesOf(request.audio()), options).text());
  }

  private static byte[] bytesOf(Audio audio) {
    if (audio.binaryData() != null) return audio.binaryData();
    if (audio.base64Data() == null)
      throw Status.UNSUPPORTED.error("Adder opens no URL. Give the audio's bytes.");
    try {
      return Base64.getMimeDecoder().decode(audio.base64Data());
    } catch (IllegalArgumentException e) {
      throw Status.INVALID_ARGUMENT.error("The audio is not Base64. Give its bytes.").because(e);
    }
  }
}
