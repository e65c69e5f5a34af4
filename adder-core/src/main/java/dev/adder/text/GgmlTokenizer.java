package dev.adder.text;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;

import dev.adder.io.ByteReader;

/**
 * Reads whisper.cpp's vocabulary. It lists no merges: as in tiktoken, the pair that spells the
 * lowest token goes first.
 */
final class GgmlTokenizer {
  private static final int LONGEST_TOKEN = 256;

  private GgmlTokenizer() {}

  static Tokenizer read(ByteReader file) {
    var recipe = new Recipe();
    int count = file.int32();
    if (count < 1 || count > Vocabulary.MAX_SIZE)
      throw file.corrupt("it claims " + count + " tokens");
    float[] scores = new float[count];
    for (int id = 0; id < count; id++) {
      int length = file.int32();
      if (length < 0 || length > LONGEST_TOKEN)
        throw file.corrupt("it claims a token of " + length + " bytes");
      String piece =
          ByteAlphabet.encode(
              file.slice("a token", file.advance(length), length).toArray(JAVA_BYTE));
      recipe.vocabulary.put(id, piece, Vocabulary.Kind.NORMAL);
      scores[id] = -id;
    }
    recipe.stages.addAll(NamedSplits.of("gpt-2"));
    recipe.stages.add(Stage.mapping(ByteAlphabet::encode));
    recipe.spelling = Spelling.BYTES;
    return new Tokenizer(recipe, PairEncoding.byScore(recipe.vocabulary, scores));
  }
}
