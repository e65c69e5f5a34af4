package dev.adder.program;

import dev.adder.tensor.Tensor;
import dev.adder.tensor.WeightFormat;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Collectors;

/**
 * A causal model from tokens to logits.
 *
 * @param logits the buffer that the last step writes
 * @param maxPositions the longest sequence that the model was made for
 */
public record Program(List<Step> steps, Buffer logits, int maxPositions) {
  public static ProgramBuilder builder() {
    return new ProgramBuilder();
  }

  public int vocabulary() {
    return logits.width();
  }

  /** Returns the attention steps, in the order of their KV slots. */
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

  /** Returns the matrices that one token is multiplied by; a loop's appear once for each pass. */
  public List<Tensor> matrices() {
    return products().stream().flatMap(product -> product.matrices().stream()).toList();
  }

  /** Returns the last step that reads or writes each buffer. */
  public Map<Buffer, Integer> lastUses() {
    var lastUses = new HashMap<Buffer, Integer>();
    for (int i = 0; i < steps.size(); i++) {
      for (Buffer buffer : steps.get(i).buffers()) lastUses.put(buffer, i);
    }
    return lastUses;
  }

  /** Returns the first step after which rows no longer affect each other or later tokens. */
  public int lastAttention() {
    int index = steps.size() - 1;
    while (index > 0 && !(steps.get(index) instanceof Step.Attention)) index--;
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

  /** Returns the type that keys and values are kept in: a dense checkpoint's own, or else F16. */
  public WeightFormat cacheType() {
    WeightFormat format = matrices().getFirst().format();
    return format.isQuantised() ? WeightFormat.F16 : format;
  }

  /** Returns the size of one position's keys and values. */
  public long cacheBytesPerPosition() {
    return cacheType()
        .bytes(attentions().stream().mapToLong(step -> 2L * step.keys().width()).sum());
  }
}
