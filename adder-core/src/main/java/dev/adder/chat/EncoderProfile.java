package dev.adder.chat;

import dev.adder.format.Checkpoint;
import dev.adder.io.Metadata;
import dev.adder.program.Program;

/**
 * How sentence-transformers prepares text for an encoder.
 *
 * @param window the most tokens that the model was trained to read together
 */
public record EncoderProfile(int window, boolean lowercases) {
  public static EncoderProfile of(Checkpoint checkpoint, Program program) {
    Metadata text = checkpoint.sidecars().json("sentence_bert_config.json");
    return new EncoderProfile(
        Math.min(
            program.maxPositions(), text.integer("max_seq_length", 4, 1 << 24, Integer.MAX_VALUE)),
        text.flag("do_lower_case", false));
  }
}
