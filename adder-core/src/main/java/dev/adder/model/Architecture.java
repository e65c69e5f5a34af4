package dev.adder.model;

import dev.adder.Status;
import dev.adder.format.Checkpoint;
import dev.adder.program.Program;
import dev.adder.tensor.Tensor;
import java.util.HashSet;
import java.util.function.Consumer;
import java.util.function.UnaryOperator;

/** The forward pass of one or more families of models. */
public interface Architecture {
  /** Writes the forward pass. */
  Program describe(Config config, Weights weights);

  /** Writes a checkpoint's program, passing each matrix that is multiplied through a function. */
  static Program programOf(Checkpoint checkpoint, UnaryOperator<Tensor> rounding) {
    return programOf(checkpoint, rounding, 0, _ -> {});
  }

  /**
   * Does the same for a context, or with zero the usual one, and tells a reader of each stored
   * tensor that the program is made from.
   */
  static Program programOf(
      Checkpoint checkpoint, UnaryOperator<Tensor> rounding, int context, Consumer<Tensor> reader) {
    if (Eagle3.isOf(checkpoint) || Mtp.isAllOf(checkpoint))
      throw Status.INVALID_ARGUMENT.error(
          "%s is a draft head, and no whole model. Name it with --draft, beside its model.",
          checkpoint.path());
    var config = new Config(checkpoint).forContext(context);
    var read = new HashSet<String>();
    var stored = new StoredTensors(checkpoint, reader.andThen(tensor -> read.add(tensor.name())));
    Program program =
        config.family().architecture().describe(config, new Weights(config, stored, rounding));
    UnusedParts.refuse(checkpoint, config, program, read);
    if (program.attentions().isEmpty()) throw config.unsupported("a stack without attention");
    return program;
  }
}
