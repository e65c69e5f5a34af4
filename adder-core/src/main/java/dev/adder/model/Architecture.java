package dev.adder.model;

import dev.adder.Status;
import dev.adder.format.Checkpoint;
import dev.adder.program.Program;
import dev.adder.tensor.Tensor;
import java.util.HashSet;
import java.util.function.Consumer;
import java.util.function.UnaryOperator;

/** A family of models. */
public interface Architecture {
  /** Writes the forward pass. */
  Program describe(Config config, Weights weights);

  /** Writes a checkpoint's program, passing each matrix that is multiplied through a function. */
  static Program programOf(Checkpoint checkpoint, UnaryOperator<Tensor> rounding) {
    return programOf(checkpoint, rounding, _ -> {});
  }

  /** Does the same, and tells a reader of each stored tensor that the program is made from. */
  static Program programOf(
      Checkpoint checkpoint, UnaryOperator<Tensor> rounding, Consumer<Tensor> reader) {
    var config = new Config(checkpoint);
    var read = new HashSet<String>();
    var stored = new StoredTensors(checkpoint, reader.andThen(tensor -> read.add(tensor.name())));
    Program program = named(config).describe(config, new Weights(config, stored, rounding));
    UnusedParts.refuse(checkpoint, config, program, read);
    if (program.attentions().isEmpty()) throw config.unsupported("a stack without attention");
    return program;
  }

  private static Architecture named(Config config) {
    return switch (config.architecture()) {
      case "llama", "mistral", "mixtral", "smollm3", "qwen2", "qwen3", "qwen3moe", "qwen3_moe" ->
          new Llama();
      case "nanbeige" -> new Nanbeige();
      case "phi3" -> new Phi3();
      case "gemma3", "gemma4", "gemma4_unified" -> new Gemma();
      case "lfm2", "lfm2moe", "lfm2_moe" -> new Lfm2();
      case "qwen35", "qwen35moe", "qwen3_5", "qwen3_5_moe" -> new Qwen35();
      case "gpt-oss", "gpt_oss" -> new GptOss();
      case "granite" -> new Granite();
      case "gpt2" -> new Gpt2();
      case "bert", "roberta" -> new Bert();
      default ->
          throw Status.UNSUPPORTED.error(
              "%s has the architecture '%s', which Adder does not run. Use a llama, mistral,"
                  + " mixtral, smollm3, qwen2, qwen3, qwen3moe, qwen35, gemma3, gemma4, lfm2,"
                  + " gpt-oss, phi3, granite, nanbeige, gpt2, bert or roberta model.",
              config.keys().source(), config.architecture());
    };
  }
}
