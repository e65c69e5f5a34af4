package dev.adder.model;

import static java.util.Objects.requireNonNull;

import dev.adder.format.Checkpoint;
import dev.adder.program.Program;
import dev.adder.tensor.Tensor;
import java.util.LinkedHashSet;
import java.util.List;

/**
 * Strips a checkpoint to the tensors that its program uses, each matrix with a row for each output.
 */
public final class Upright {
  private Upright() {}

  public static Checkpoint of(Checkpoint source) {
    Program program = Architecture.programOf(source, matrix -> matrix);
    // An encoder's program does not name all that it is made from.
    if (!program.isCausal()) return source;
    var names = new LinkedHashSet<String>();
    program.tensors().forEach(tensor -> names.add(tensor.storedName()));
    if (source.tensors().containsKey(Weights.ROTARY_DIVISORS)) names.add(Weights.ROTARY_DIVISORS);
    boolean turned = new Config(source).storesInputsAsRows();
    List<Tensor> tensors =
        names.stream()
            .map(name -> requireNonNull(source.tensors().get(name)))
            .map(
                tensor ->
                    turned && tensor.rows() > 1 && GgufNames.layer(tensor.name()) >= 0
                        ? tensor.transposed()
                        : tensor)
            .toList();
    return source.with(
        source.kind() == Checkpoint.Kind.GGUF ? source.kind() : Checkpoint.Kind.ADDER_SAFETENSORS,
        tensors);
  }
}
