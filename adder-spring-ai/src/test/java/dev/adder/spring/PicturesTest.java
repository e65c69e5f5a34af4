package dev.adder.spring;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.adder.Adder;
import dev.adder.Image;
import dev.adder.Model;
import dev.adder.Request;
import dev.adder.Sampling;
import dev.adder.testing.Fixtures;
import dev.adder.testing.Sights;
import java.net.URI;
import org.junit.jupiter.api.Test;
import org.springframework.ai.chat.client.ChatClient;
import org.springframework.ai.chat.prompt.ChatOptions;
import org.springframework.ai.content.Media;
import org.springframework.core.io.ByteArrayResource;
import org.springframework.util.MimeTypeUtils;

class PicturesTest {
  @Test
  void mediaGetTheLibrarysAnswerAndAUrlIsNotOpened() {
    byte[] file = Sights.bitmap(40, 30);
    try (Model model = Adder.load(Sights.FOLDER.resolve("qwen3vl").toString(), Fixtures.quiet())) {
      ChatClient client =
          ChatClient.create(
              AdderChatModel.of(model, "eyes")
                  .withOptions(ChatOptions.builder().temperature(0.0).maxTokens(12).build()));
      assertThat(
              client
                  .prompt()
                  .user(
                      user ->
                          user.text("What?")
                              .media(MimeTypeUtils.IMAGE_PNG, new ByteArrayResource(file)))
                  .call()
                  .content())
          .isEqualTo(
              model
                  .answer(
                      Request.of("What?", Image.of(file))
                          .withSampling(Sampling.defaults().withTemperature(0).withMaxTokens(12)))
                  .text());
      var link = new Media(MimeTypeUtils.IMAGE_PNG, URI.create("file:///absent.png"));
      assertThatThrownBy(
              () -> client.prompt().user(user -> user.text("What?").media(link)).call().content())
          .hasMessageContaining("fetches no URL");
    }
  }
}
