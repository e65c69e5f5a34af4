package dev.adder.model;

import dev.adder.Status;
import dev.adder.format.Checkpoint;
import dev.adder.program.Program;
import dev.adder.tensor.Tensor;
import java.util.function.UnaryOperator;

/** A family of models. */
public interface Architecture {
  /** Writes the forward pass. */
  Program describe(Config config, Weights weights);

  /** Writes a checkpoint's program, passing each matrix that is multiplied through a function. */
  static Program programOf(Checkpoint checkpoint, UnaryOperator<Tensor> rounding) {
    var config = new Config(checkpoint);
    return named(config)
        .describe(config, new Weights(config, new StoredTensors(checkpoint), rounding));
  }

  private static Architecture named(Config config) {
    return switch (config.architecture()) {
      case "llama", "mistral", "mixtral", "smollm3", "qwen2", "qwen3", "qwen3moe", "qwen3_moe" ->
          new Llama();
      case "nanbeige" -> new Nanbeige();
      case "phi3" -> new Phi3();
      case "granite" -> new Granite();
      case "gpt2" -> new Gpt2();
      case "bert", "roberta" -> new Bert();
      default ->
          throw Status.UNSUPPORTED.error(
              "%s has the architecture '%s', which Adder does not run. Use a llama, mistral,"
                  + " mixtral, smollm3, qwen2, qwen3, qwen3moe, phi3, granite, nanbeige, gpt2, bert"
                  + " or roberta model.",
              config.keys().source(), config.architecture());
    };
  }
}
