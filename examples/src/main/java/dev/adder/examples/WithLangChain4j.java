package dev.adder.examples;

import dev.adder.Adder;
import dev.adder.Model;
import dev.adder.langchain4j.AdderChatModel;
import dev.langchain4j.model.chat.ChatModel;
import dev.langchain4j.model.chat.request.ChatRequestParameters;

/** Gives LangChain4j a model. */
public final class WithLangChain4j {
  private WithLangChain4j() {}

  public static void main() {
    try (Model model = Adder.load("HuggingFaceTB/SmolLM2-135M-Instruct")) {
      ChatModel chat =
          AdderChatModel.of(model, "smol")
              .withParameters(ChatRequestParameters.builder().temperature(0.0).build());
      System.out.println(chat.chat("What is the capital of France?"));
    }
  }
}
