package dev.adder.quantise;

import dev.adder.format.Checkpoint;
import dev.adder.model.Architecture;
import dev.adder.model.CanonicalCheckpoint;
import dev.adder.model.GgufNames;
import dev.adder.model.Mtp;
import dev.adder.program.Buffer;
import dev.adder.program.Program;
import dev.adder.program.Step;
import dev.adder.tensor.Tensor;
import dev.adder.tensor.WeightFormat;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * A model as it is converted: the tensors that its program uses, each matrix with a row for each
 * output.
 */
public final class SourceModel {
  private final Checkpoint source;
  private final Checkpoint checkpoint;
  private final Program program;
  private final Set<String> routers;
  private final Set<String> matrices;

  public SourceModel(Checkpoint source) {
    this.source = source;
    checkpoint = CanonicalCheckpoint.of(source);
    program = Architecture.programOf(checkpoint, matrix -> matrix);
    Set<Buffer> scores =
        program.stepsOf(Step.Experts.class).stream()
            .map(Step.Experts::scores)
            .collect(Collectors.toSet());
    routers =
        program.products().stream()
            .filter(product -> scores.contains(product.output()))
            .map(product -> product.projection().weight().storedName())
            .collect(Collectors.toSet());
    matrices =
        program.tensors().stream()
            .filter(tensor -> tensor.rows() > 1)
            .map(Tensor::storedName)
            .collect(Collectors.toSet());
  }

  Checkpoint checkpoint() {
    return checkpoint;
  }

  public Program program() {
    return program;
  }

  public List<Tensor> tensors() {
    return List.copyOf(checkpoint.tensors().values());
  }

  Checkpoint with(UnaryOperator<Tensor> change) {
    return checkpoint.with(checkpoint.kind(), tensors().stream().map(change).toList());
  }

  /** Adds the source's draft head, which is no part of {@link #tensors}, to a view of the model. */
  Checkpoint withDraftHead(Checkpoint view, UnaryOperator<Tensor> change) {
    return view.with(
        view.kind(),
        Stream.concat(
                view.tensors().values().stream(),
                Mtp.tensorsIn(source, program).stream()
                    .filter(tensor -> !checkpoint.tensors().containsKey(tensor.name()))
                    .map(change))
            .toList());
  }

  Program programWith(UnaryOperator<Tensor> change) {
    return Architecture.programOf(with(change), matrix -> matrix);
  }

  /** Returns the program in other formats, for its sizes. */
  public Program programIn(Map<String, WeightFormat> formats) {
    return programWith(
        tensor -> Rounding.apply(tensor, formats.getOrDefault(tensor.name(), tensor.format())));
  }

  public long bytesIn(Map<String, WeightFormat> formats) {
    return tensors().stream()
        .mapToLong(
            tensor -> formats.getOrDefault(tensor.name(), tensor.format()).bytes(tensor.weights()))
        .sum();
  }

  /** Says whether a tensor gives the logits, as an embedding that is tied does too. */
  boolean isHead(Tensor tensor) {
    return program.givesLogits() && program.matrices().getLast().storedName().equals(tensor.name());
  }

  /**
   * Says whether a type decides a tensor's format. A router's small errors would pick other
   * experts.
   */
  boolean rounds(Tensor tensor) {
    return isRoundable(tensor)
        && !routers.contains(tensor.name())
        && (matrices.contains(tensor.name()) || !tensor.name().matches(".*(bias|norm\\.weight)"));
  }

  /** Says whether a tensor is large enough to be worth rounding: a matrix or the embedding. */
  static boolean isRoundable(Tensor tensor) {
    return tensor.rows() > 1
        && !GgufNames.role(tensor.name())
            .matches(
                "position_embd|token_types|attn_rel_b|cls.*|dense_\\d|.*/.*|ffn_gate_inp.*|ssm_norm")
        && !tensor.name().matches(".*(\\.bias|ssm_[ad])")
        && !tensor.name().matches(".*conv(1d)?\\.weight");
  }
}
