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
public final class CanonicalCheckpoint {
  private CanonicalCheckpoint() {}

  public static Checkpoint of(Checkpoint given) {
    Checkpoint source = Verdict.named(given);
    var used = new LinkedHashSet<Tensor>();
    Program program = Architecture.programOf(source, matrix -> matrix, 0, used::add);

    // Files list tensors in the order of their use; those that only shape the program come last.
    var names = new LinkedHashSet<String>();
    program.tensors().stream()
        .map(Tensor::storedName)
        .filter(source.tensors()::containsKey)
        .forEach(names::add);
    used.forEach(tensor -> names.add(tensor.name()));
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
