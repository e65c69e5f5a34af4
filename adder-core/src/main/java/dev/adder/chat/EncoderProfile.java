package dev.adder.chat;

import dev.adder.Status;
import dev.adder.format.Checkpoint;
import dev.adder.io.Metadata;
import dev.adder.model.Config;
import dev.adder.program.Program;
import java.util.List;

/**
 * What an encoder's files say about making vectors.
 *
 * @param poolsFirstToken whether a text's vector is its first token's state, rather than the mean
 *     of all
 * @param window the most tokens that the model was trained to read together
 */
public record EncoderProfile(boolean poolsFirstToken, int window, boolean lowercases) {
  private static final int GGUF_MEAN = 1;
  private static final int GGUF_FIRST = 2;

  public static EncoderProfile of(Checkpoint checkpoint, Program program) {
    Metadata pooling = checkpoint.sidecars().json("1_Pooling/config.json");
    int type =
        checkpoint
            .metadata()
            .integer(new Config(checkpoint).architecture() + ".pooling_type", 0, 99, GGUF_MEAN);
    List<String> modes =
        pooling.keys().stream()
            .filter(key -> key.startsWith("pooling_mode_") && pooling.flag(key, false))
            .toList();
    String mode =
        pooling.text(
            "pooling_mode",
            modes.isEmpty()
                ? "mean"
                : String.join("+", modes)
                    .replace("pooling_mode_", "")
                    .replaceFirst("_tokens?$", ""));
    if (type > GGUF_FIRST || !List.of("mean", "cls").contains(mode))
      throw Status.UNSUPPORTED.error(
          "%s pools its tokens neither by their mean nor by the first. Use another embedding"
              + " model.",
          checkpoint.path());
    Metadata text = checkpoint.sidecars().json("sentence_bert_config.json");
    return new EncoderProfile(
        type == GGUF_FIRST || mode.equals("cls"),
        Math.min(
            program.maxPositions(), text.integer("max_seq_length", 4, 1 << 24, Integer.MAX_VALUE)),
        text.flag("do_lower_case", false));
  }
}
