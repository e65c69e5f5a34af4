package dev.adder.chat;

import dev.adder.Status;
import dev.adder.engine.Sight;
import dev.adder.engine.Spans;
import dev.adder.io.Digests;
import dev.adder.model.Tower;
import dev.adder.picture.Picture;
import dev.adder.picture.Size;
import dev.adder.picture.Tiling;
import dev.adder.text.Text;
import dev.adder.text.Tokenizer;
import java.time.LocalDateTime;
import java.util.ArrayList;
import java.util.List;
import java.util.function.ToIntBiFunction;
import java.util.stream.IntStream;

/**
 * A conversation as its template wrote it, cut at the views of its pictures.
 *
 * @param texts what comes before each view, and after the last
 * @param views those views, which do not know their starts yet
 * @param pad the token that stands for each of their rows
 */
record Rendered(List<Text> texts, List<Spans.Span> views, int pad) {
  /** Tokenizes one of the texts. */
  interface Encoder {
    int[] encode(Text text, Tokenizer.Frame frame);
  }

  record Tokens(int[] ids, Spans spans) {}

  static Rendered of(ChatFormat format, ChatRequest request, LocalDateTime now, TextModel model) {
    List<Picture> pictures = request.pictures();
    if (pictures.isEmpty()) return new Rendered(List.of(format.render(request, now)), List.of(), 0);
    Sight sight = model.engine().sight();
    Tower tower = sight.tower();
    if (pictures.size() > Picture.MOST_IN_A_PROMPT)
      throw Status.CONTEXT_FULL.error(
          "The conversation has %,d pictures, and the limit is %d. Leave some out.",
          pictures.size(), Picture.MOST_IN_A_PROMPT);
    List<Text> around = format.render(request, tower.markers(), now);
    var texts = new ArrayList<Text>();
    var views = new ArrayList<Spans.Span>();
    var text = new Text.Builder().add(around.getFirst());
    for (int i = 0; i < pictures.size(); i++) {
      Picture picture = pictures.get(i);
      Tiling.Layout layout = tower.tiling().of(new Size(picture.width(), picture.height()));
      for (Tiling.Part part : layout.parts()) {
        texts.add(text.add(part.before()).build());
        views.add(
            new Spans.Span(
                0,
                tower.patches().tokens(part.view()),
                picture,
                part.view(),
                Digests.nameFor(picture.digest() + part.view() + sight.identity())));
        text = new Text.Builder();
      }
      text.add(layout.after()).add(around.get(i + 1));
    }
    texts.add(text.build());
    return new Rendered(texts, views, Math.max(0, model.picturePad()));
  }

  /** Returns the text that ends the prompt. */
  Text end() {
    return texts.getLast();
  }

  int characters() {
    return texts.stream().mapToInt(Text::length).sum();
  }

  int pictureTokens() {
    return views.stream().mapToInt(view -> view.tokens().area()).sum();
  }

  int count(ToIntBiFunction<Text, Tokenizer.Frame> counter) {
    return pictureTokens()
        + IntStream.range(0, texts.size())
            .map(i -> counter.applyAsInt(texts.get(i), frame(i)))
            .sum();
  }

  Tokens encode(Encoder encoder) {
    var pieces = new ArrayList<int[]>();
    var spans = new ArrayList<Spans.Span>();
    for (int i = 0, at = 0; i < texts.size(); i++) {
      pieces.add(encoder.encode(texts.get(i), frame(i)));
      at += pieces.getLast().length;
      if (i == views.size()) break;
      spans.add(views.get(i).movedBy(at));
      pieces.add(IntStream.generate(() -> pad).limit(views.get(i).tokens().area()).toArray());
      at += pieces.getLast().length;
    }
    return new Tokens(pieces.stream().flatMapToInt(IntStream::of).toArray(), new Spans(spans));
  }

  private static Tokenizer.Frame frame(int text) {
    return text == 0 ? Tokenizer.Frame.CHAT : Tokenizer.Frame.NONE;
  }
}
