package dev.adder.langchain4j;

import dev.adder.Adder;
import dev.adder.Model;
import dev.adder.Sampling;
import dev.adder.testing.Fixtures;
import dev.adder.testing.RealModels;
import dev.langchain4j.model.chat.request.ChatRequestParameters;

/** The real models that LangChain4j's suites run on. */
final class Models {
  static final String CHAT = System.getProperty("adder.model", RealModels.CHAT);

  private Models() {}

  static AdderChatModel chat() {
    return AdderChatModel.of(RealModels.shared(CHAT), CHAT)
        .withSampling(Sampling.defaults().withTemperature(0).withMaxTokens(200));
  }

  static AdderChatModel failing() {
    Model closed = Adder.load(RealModels.path(CHAT).toString(), Fixtures.quiet());
    closed.close();
    return AdderChatModel.of(closed, CHAT);
  }

  static ChatRequestParameters parameters(double temperature, double topP, int tokens) {
    return ChatRequestParameters.builder()
        .temperature(temperature)
        .topP(topP)
        .maxOutputTokens(tokens)
        .build();
  }
}
