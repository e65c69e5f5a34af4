package dev.adder.chat;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.adder.io.TextFile;
import dev.adder.model.Tower;
import dev.adder.picture.Picture;
import dev.adder.testing.Fixtures;
import dev.adder.testing.Sights;
import dev.adder.text.Text;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class PictureTemplatesTest {
  private static final Tower.Markers MARKERS = new Tower.Markers("<image>", "[<image>]", "<image>");
  private static final List<Picture> ONE = List.of(Sights.picture(1, 1));
  private static final List<Message> WITH_RESULT =
      List.of(
          Message.of("user", "Is <image> here?").after(ONE),
          new Message("assistant", "", "", List.of(new Message.Call("1", "look", "{}")), ""),
          Message.result("1", "Seen.").after(ONE));

  private static String rendered(String template, List<Message> messages, Tower.Markers markers) {
    var request = new ChatRequest(messages, Tools.NONE, null, Map.of(), Integer.MAX_VALUE, false);
    return new ChatFormat(template, new HashMap<>(Map.of("bos_token", Text.EMPTY)))
        .render(request, markers, ChatRequest.today()).stream()
            .map(Text::toString)
            .collect(Collectors.joining("@"));
  }

  @Test
  void aTemplateForTextAloneGetsTheMarkerInItsText() {
    assertThat(
            rendered(
                "{% for m in messages %}{{ m.role + ':' + m.content }};{% endfor %}",
                WITH_RESULT, MARKERS))
        .startsWith("user:[@]Is <image> here?;")
        .endsWith("user:<tool_response>\n[@]Seen.\n</tool_response>;");
  }

  @Test
  void aTemplateForListsAloneLosesNoText() {
    String template =
        "{% for m in messages %}{% for p in m['content'] %}{% if p['type'] == 'text' %}{{ p['text']"
            + " }}{% elif p['type'] == 'image' %}<image>{% endif %}{% endfor %};{% endfor %}";
    assertThat(
            rendered(
                template,
                List.of(
                    Message.of("system", "Be brief."),
                    Message.of("user", "This?").after(ONE),
                    Message.of("assistant", "A dot."),
                    Message.of("user", "Why?")),
                MARKERS))
        .isEqualTo("Be brief.;@This?;A dot.;Why?;");
  }

  @ParameterizedTest
  @CsvSource({
    "Qwen3.5-4B, <|image_pad|>",
    "google-gemma-4-31B-it, <|image|>",
    "LFM2.5-Instruct, <image>"
  })
  void publishedTemplatesShowAResultsPicture(String name, String marker) {
    String text =
        rendered(
            TextFile.read(Fixtures.shared("testdata/templates/" + name + ".jinja")),
            WITH_RESULT,
            new Tower.Markers(marker, marker, marker));
    assertThat(text)
        .containsSubsequence("@", "Is <image> here?", "look", "@")
        .containsOnlyOnce("Seen.");
  }

  @Test
  void aTemplateThatDropsAPictureIsRefused() {
    assertThatThrownBy(() -> rendered("{{ messages[-1].content }}", WITH_RESULT, MARKERS))
        .hasMessageContaining("no place for one of the pictures");
  }
}
