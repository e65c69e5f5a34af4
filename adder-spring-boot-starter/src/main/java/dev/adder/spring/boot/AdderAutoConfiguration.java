package dev.adder.spring.boot;

import dev.adder.Model;
import dev.adder.TranscriptionOptions;
import dev.adder.spring.AdderChatModel;
import dev.adder.spring.AdderEmbeddingModel;
import dev.adder.spring.AdderReranker;
import dev.adder.spring.AdderTranscriptionModel;
import io.micrometer.observation.ObservationRegistry;
import java.util.Objects;
import org.springframework.ai.model.SpringAIModelProperties;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.beans.factory.annotation.Qualifier;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.boot.autoconfigure.condition.ConditionalOnProperty;
import org.springframework.boot.context.properties.EnableConfigurationProperties;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;

/** Loads each model that is named, unless {@code spring.ai.model} picks another provider. */
@AutoConfiguration(
    beforeName =
        "org.springframework.ai.model.chat.client.autoconfigure.ChatClientAutoConfiguration")
@EnableConfigurationProperties(AdderProperties.class)
class AdderAutoConfiguration {
  @Configuration(proxyBeanMethods = false)
  @ConditionalOnProperty("spring.ai.adder.chat.model")
  @ConditionalOnProperty(
      name = SpringAIModelProperties.CHAT_MODEL,
      havingValue = "adder",
      matchIfMissing = true)
  @ConditionalOnMissingBean(AdderChatModel.class)
  static class Chats {
    @Bean
    Model adderModel(AdderProperties properties) {
      return properties.chat().load();
    }

    @Bean
    AdderChatModel adderChatModel(
        @Qualifier("adderModel") Model model,
        AdderProperties properties,
        ObjectProvider<ObservationRegistry> registry) {
      return AdderChatModel.of(model, properties.chat().model())
          .withOptions(properties.chat().options())
          .withObservations(registry.getIfUnique(() -> ObservationRegistry.NOOP));
    }
  }

  @Configuration(proxyBeanMethods = false)
  @ConditionalOnProperty("spring.ai.adder.embedding.model")
  @ConditionalOnProperty(
      name = SpringAIModelProperties.EMBEDDING_MODEL,
      havingValue = "adder",
      matchIfMissing = true)
  @ConditionalOnMissingBean(AdderEmbeddingModel.class)
  static class Embeddings {
    @Bean
    Model adderEncoder(AdderProperties properties) {
      return properties.embedding().load();
    }

    @Bean
    AdderEmbeddingModel adderEmbeddingModel(
        @Qualifier("adderEncoder") Model model,
        AdderProperties properties,
        ObjectProvider<ObservationRegistry> registry) {
      return AdderEmbeddingModel.of(model, properties.embedding().model())
          .withTruncate(properties.embedding().truncate())
          .withObservations(registry.getIfUnique(() -> ObservationRegistry.NOOP));
    }
  }

  @Configuration(proxyBeanMethods = false)
  @ConditionalOnProperty("spring.ai.adder.transcription.model")
  @ConditionalOnProperty(
      name = SpringAIModelProperties.AUDIO_TRANSCRIPTION_MODEL,
      havingValue = "adder",
      matchIfMissing = true)
  @ConditionalOnMissingBean(AdderTranscriptionModel.class)
  static class Transcriptions {
    @Bean
    Model adderSpeechModel(AdderProperties properties) {
      return properties.transcription().load();
    }

    @Bean
    AdderTranscriptionModel adderTranscriptionModel(
        @Qualifier("adderSpeechModel") Model model, AdderProperties properties) {
      AdderProperties.Section own = properties.transcription();
      return AdderTranscriptionModel.of(model)
          .withOptions(
              TranscriptionOptions.defaults()
                  .withLanguage(own.language())
                  .withTranslate(own.translate())
                  .withPrompt(own.prompt())
                  .withTemperature(Objects.requireNonNullElse(own.temperature(), 0.0)));
    }
  }

  @Configuration(proxyBeanMethods = false)
  @ConditionalOnProperty("spring.ai.adder.rerank.model")
  @ConditionalOnMissingBean(AdderReranker.class)
  static class Reranking {
    @Bean
    Model adderRerankingModel(AdderProperties properties) {
      return properties.rerank().load();
    }

    @Bean
    AdderReranker adderReranker(
        @Qualifier("adderRerankingModel") Model model, AdderProperties properties) {
      return AdderReranker.of(model)
          .withTopN(Objects.requireNonNullElse(properties.rerank().topN(), Integer.MAX_VALUE));
    }
  }
}
