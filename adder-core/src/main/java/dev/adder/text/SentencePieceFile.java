package dev.adder.text;

import dev.adder.Status;
import dev.adder.io.ByteReader;
import dev.adder.io.Metadata;
import dev.adder.io.TextFile;
import java.text.Normalizer;
import java.util.Arrays;
import java.util.List;
import java.util.function.Consumer;

/** Reads SentencePiece's tokenizer.model, a protocol buffer. */
final class SentencePieceFile {
  private static final long BPE = 2;

  /** One field of a message: a number, or the bytes of a string or of another message. */
  private record Field(int tag, long number, ByteReader bytes) {
    String text() {
      return bytes.text((int) bytes.size());
    }
  }

  private final Recipe recipe;
  private float[] scores = new float[1024];
  private long modelType = 1;
  private String normaliser = "identity";
  private boolean dummyPrefix = true;
  private boolean squeezesSpaces = true;

  private SentencePieceFile(Recipe recipe) {
    this.recipe = recipe;
  }

  /** Reads the file; {@code config} is the tokenizer_config.json that transformers would apply. */
  static WordModel read(ByteReader file, Metadata config, Recipe recipe) {
    var reader = new SentencePieceFile(recipe);
    if (file.size() > TextFile.MAX_BYTES) throw file.corrupt("it is too large for a tokenizer");
    forEachField(file, reader::readModelField);
    if (recipe.vocabulary.size() == 0) throw file.corrupt("it holds no SentencePiece vocabulary");
    if (reader.modelType != BPE) {
      throw Status.UNSUPPORTED.error(
          "%s is not a BPE model, the only kind of SentencePiece that Adder reads. Name another"
              + " tokenizer with --tokenizer.",
          file.file());
    }
    return reader.finish(config);
  }

  private WordModel finish(Metadata config) {
    boolean prefixed = config.flag("add_prefix_space", dummyPrefix);
    recipe.leadingSpace =
        !prefixed
            ? LeadingSpace.NEVER
            : dummyPrefix && config.flag("legacy", true)
                ? LeadingSpace.EVERY_PART
                : LeadingSpace.START;
    if (normaliser.contains("nfkc")) recipe.stages.add(Stage.normalising(Normalizer.Form.NFKC));
    if (normaliser.contains("nmt")) recipe.stages.add(Splitter.replacing("[\\t\\n\\r]", " "));
    if (squeezesSpaces)
      recipe.stages.addAll(
          List.of(Splitter.replacing(" {2,}", " "), Splitter.replacing(" \\z", "")));
    recipe.stages.add(Stage.spacesAs(Spelling.SPACE_MARK));
    Metadata added = config.object("added_tokens_decoder");
    for (String id : added.keys()) {
      if (!id.matches("\\d{1,6}")) throw config.wrong("added_tokens_decoder", "keyed by token ids");
      recipe.addToken(Integer.parseInt(id), added.object(id));
    }
    return PairEncoding.byScore(recipe.vocabulary, scores);
  }

  private void readModelField(Field field) {
    switch (field.tag) {
      case 1 -> readPiece(field.bytes);
      case 2 ->
          forEachField(
              field.bytes, setting -> modelType = setting.tag == 3 ? setting.number : modelType);
      case 3 ->
          forEachField(
              field.bytes,
              setting -> {
                if (setting.tag == 1) normaliser = setting.text();
                if (setting.tag == 3) dummyPrefix = setting.number != 0;
                if (setting.tag == 4) squeezesSpaces = setting.number != 0;
              });
      default -> {}
    }
  }

  private void readPiece(ByteReader message) {
    int id = recipe.vocabulary.size();
    if (id == Vocabulary.MAX_SIZE) throw message.corrupt("it has more than " + id + " pieces");
    if (id == scores.length) scores = Arrays.copyOf(scores, 2 * id);
    var fields = new Field[4];
    forEachField(message, field -> fields[field.tag > 0 && field.tag < 4 ? field.tag : 0] = field);
    if (fields[1] == null) throw message.corrupt("a piece has no text");
    scores[id] = fields[2] == null ? 0 : Float.intBitsToFloat((int) fields[2].number);
    recipe.vocabulary.put(
        id, fields[1].text(), Vocabulary.Kind.numbered(fields[3] == null ? 1 : fields[3].number));
  }

  private static void forEachField(ByteReader in, Consumer<Field> action) {
    while (in.remaining() > 0) {
      long key = varint(in);
      long number =
          switch ((int) (key & 7)) {
            case 0, 2 -> varint(in);
            case 1 -> in.int64();
            case 5 -> in.int32();
            default -> throw in.corrupt("it is not a SentencePiece model");
          };
      long length = (key & 7) == 2 ? number : 0;
      action.accept(
          new Field(
              (int) (key >> 3),
              number,
              new ByteReader(in.file(), in.slice("a field", in.advance(length), length))));
    }
  }

  private static long varint(ByteReader in) {
    long value = 0;
    for (int shift = 0; shift < 64; shift += 7) {
      byte next = in.int8();
      value |= (long) (next & 0x7f) << shift;
      if (next >= 0) return value;
    }
    throw in.corrupt("it is not a SentencePiece model");
  }
}
