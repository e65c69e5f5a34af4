package dev.adder.spring.boot;

import dev.adder.Adder;
import dev.adder.Model;
import dev.adder.Settings;
import dev.adder.spring.AdderChatOptions;
import java.util.List;
import org.jspecify.annotations.Nullable;
import org.springframework.boot.context.properties.ConfigurationProperties;
import org.springframework.boot.context.properties.bind.DefaultValue;

/** The properties under {@code spring.ai.adder}. */
@ConfigurationProperties(value = "spring.ai.adder", ignoreUnknownFields = false)
record AdderProperties(
    @DefaultValue Section chat,
    @DefaultValue Section embedding,
    @DefaultValue Section rerank,
    @DefaultValue Section transcription) {
  /** One model: {@link Settings} and {@link Sampling} say what each property means. */
  record Section(
      @DefaultValue("") String model,
      @DefaultValue("auto") String device,
      @Nullable Integer threads,
      @Nullable Integer context,
      @Nullable Integer parallel,
      @Nullable Long maxMemoryMb,
      boolean qualityLossy,
      boolean truncate,
      boolean translate,
      @DefaultValue("") String language,
      @DefaultValue("") String prompt,
      @Nullable Integer topN,
      @Nullable String weights,
      @Nullable String kv,
      @Nullable String draft,
      @Nullable String mmproj,
      int imageTokens,
      @Nullable Double temperature,
      @Nullable Integer topK,
      @Nullable Double topP,
      @Nullable Integer maxTokens,
      @Nullable Long seed,
      @Nullable List<String> stop) {
    Model load() {
      Settings settings = Settings.defaults().withDevice(device).withQualityLossy(qualityLossy);
      if (threads != null) settings = settings.withThreads(threads);
      if (context != null) settings = settings.withContext(context);
      if (parallel != null) settings = settings.withParallel(parallel);
      if (maxMemoryMb != null) settings = settings.withMaxMemoryMb(maxMemoryMb);
      if (weights != null) settings = settings.withWeights(weights);
      if (kv != null) settings = settings.withKv(kv);
      if (draft != null) settings = settings.withDraft(draft);
      if (mmproj != null) settings = settings.withMmproj(mmproj);
      return Adder.load(model.strip(), settings.withImageTokens(imageTokens));
    }

    AdderChatOptions options() {
      return AdderChatOptions.builder()
          .temperature(temperature)
          .topK(topK)
          .topP(topP)
          .maxTokens(maxTokens)
          .seed(seed)
          .stopSequences(stop)
          .build();
    }
  }
}
