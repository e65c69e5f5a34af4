package dev.adder.program;

import dev.adder.tensor.Tensor;
import dev.adder.tensor.WeightFormat;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A model from tokens to logits, or an encoder from tokens to states.
 *
 * @param logits the buffer that the last step writes
 * @param maxPositions the longest sequence that the model was made for
 * @param roundedCache Q8_0 or Q4_0 if keys and values are rounded, and otherwise null
 */
public record Program(
    List<Step> steps, Buffer logits, int maxPositions, @Nullable WeightFormat roundedCache) {
  public Program withRoundedCache(@Nullable WeightFormat type) {
    return new Program(steps, logits, maxPositions, type);
  }

  public static ProgramBuilder builder() {
    return new ProgramBuilder();
  }

  public int vocabulary() {
    return logits.width();
  }

  public boolean isCausal() {
    return steps.stream()
        .noneMatch(step -> step instanceof Step.Attention it && !it.heads().causal());
  }

  /** Returns the rows of the embedding. */
  public int tokens() {
    return ((Step.Embed) steps.getFirst()).tokens().rows();
  }

  /** Returns the attention step that fills each KV slot. */
  public List<Step.Attention> slots() {
    return attentions().stream().filter(step -> !step.borrows()).toList();
  }

  /** Returns where a step's state starts in a sequence's, in floats. */
  public long stateOffset(Step step) {
    return steps.stream().takeWhile(each -> !each.equals(step)).mapToLong(Step::stateFloats).sum();
  }

  /** Returns the size of a sequence's recurrent state, which is FP32 on every back end. */
  public long stateBytes() {
    return 4 * steps.stream().mapToLong(Step::stateFloats).sum();
  }

  /** Says whether exact mode defines every step. */
  public boolean hasExactMode() {
    return steps.stream()
        .allMatch(
            step ->
                step instanceof Step.Embed
                    || step instanceof Step.Normalise
                    || step instanceof Step.Linear
                    || step instanceof Step.Attention);
  }

  public List<Step.Attention> attentions() {
    return steps.stream()
        .filter(Step.Attention.class::isInstance)
        .map(Step.Attention.class::cast)
        .toList();
  }

  /** Returns the distinct rotary embeddings, in the order of their first use. */
  public List<Rotary> rotaries() {
    return attentions().stream()
        .map(Step.Attention::rotary)
        .filter(Objects::nonNull)
        .distinct()
        .toList();
  }

  public List<Step.Linear> linears() {
    return steps.stream()
        .filter(Step.Linear.class::isInstance)
        .map(Step.Linear.class::cast)
        .toList();
  }

  public List<Step.Product> products() {
    return linears().stream().flatMap(step -> step.products().stream()).toList();
  }

  public List<Mixture> mixtures() {
    return steps.stream()
        .filter(Step.Experts.class::isInstance)
        .map(step -> ((Step.Experts) step).mixture())
        .toList();
  }

  public List<Mixture.Expert> experts() {
    return mixtures().stream().flatMap(mixture -> mixture.experts().stream()).toList();
  }

  /** Returns the matrices that every token is multiplied by; a loop's appear once for each pass. */
  public List<Tensor> matrices() {
    return products().stream().flatMap(product -> product.matrices().stream()).toList();
  }

  /** Returns the last step that reads or writes each buffer. */
  public Map<Buffer, Integer> lastUses() {
    return ArenaPlan.lastUses(steps.stream().map(Step::buffers).toList());
  }

  /** Returns the first step after which rows no longer affect each other or later tokens. */
  public int lastMixer() {
    int index = steps.size() - 1;
    while (index > 0
        && !(steps.get(index) instanceof Step.Attention)
        && steps.get(index).stateFloats() == 0) index--;
    return index;
  }

  /** Returns the buffers that carry values from a step or before it to the steps after it. */
  public List<Buffer> liveAfter(int step) {
    Set<Buffer> earlier =
        steps.stream()
            .limit(step + 1)
            .flatMap(each -> each.buffers().stream())
            .collect(Collectors.toSet());
    return steps.stream()
        .skip(step + 1)
        .flatMap(each -> each.buffers().stream())
        .distinct()
        .filter(earlier::contains)
        .toList();
  }

  /** Returns the steps up to where weights are first used again, and then the head. */
  public Optional<Program> firstLoop() {
    var seen = new HashSet<Tensor>();
    Buffer residual = steps.getFirst().buffers().getFirst();
    int end = 0;
    for (int i = 0; i < steps.size(); i++) {
      if (!(steps.get(i) instanceof Step.Linear linear)) continue;
      Step.Product product = linear.products().getFirst();
      if (!seen.add(product.projection().weight()) && steps.getLast() instanceof Step.Linear head) {
        var some = new ArrayList<>(steps.subList(0, end));
        some.add(new Step.Linear(residual, head.norm(), head.products()));
        return Optional.of(new Program(List.copyOf(some), logits, maxPositions, roundedCache));
      }
      if (product.accumulate()) {
        residual = product.output();
        end = i + 1;
      }
    }
    return Optional.empty();
  }

  /** Returns the size of the weights that the steps use. */
  public long weightBytes() {
    return tensors().stream().mapToLong(Tensor::bytes).sum();
  }

  /** Returns every tensor that the steps use, each once. */
  public List<Tensor> tensors() {
    return steps.stream().flatMap(step -> step.tensors().stream()).distinct().toList();
  }

  /** Returns the type of unrounded keys and values: a dense checkpoint's own, or else F16. */
  public WeightFormat denseType() {
    Set<WeightFormat> formats = activeMatrices().map(Tensor::format).collect(Collectors.toSet());
    if (formats.contains(WeightFormat.BF16)) return WeightFormat.BF16;
    return formats.equals(Set.of(WeightFormat.F32)) ? WeightFormat.F32 : WeightFormat.F16;
  }

  /** Returns the type that keys and values are kept in. */
  public WeightFormat cacheType() {
    return roundedCache == null ? denseType() : roundedCache;
  }

  /** Returns the multiplications that one token takes. */
  public long work() {
    return activeMatrices().mapToLong(Tensor::weights).sum();
  }

  private Stream<Tensor> activeMatrices() {
    return Stream.concat(
        matrices().stream(),
        mixtures().stream().flatMap(mixture -> mixture.typicalMatrices().stream()));
  }

  /** Returns the bytes of weights, keys and values that decoding a token at a position reads. */
  public long bytesRead(long position) {
    return activeMatrices().mapToLong(Tensor::bytes).sum()
        + attentions().stream()
            .mapToLong(
                step ->
                    cacheType().bytes(2L * step.keys().width())
                        * Math.min(position, step.heads().window()))
            .sum()
        + stateBytes();
  }

  /** Returns the size of one position's keys and values. */
  public long cacheBytesPerPosition() {
    return cacheType().bytes(slots().stream().mapToLong(step -> 2L * step.keys().width()).sum());
  }
}
