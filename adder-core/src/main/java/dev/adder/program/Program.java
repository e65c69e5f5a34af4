package dev.adder.program;

import dev.adder.tensor.Tensor;
import dev.adder.tensor.WeightFormat;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Steps from some inputs to some outputs: logits, or any number of buffers, or logits and then
 * buffers.
 *
 * @param maxPositions the longest sequence that the model was made for
 * @param roundedCache Q8_0 or Q4_0 if keys and values are rounded, and otherwise null; the CPU also
 *     takes a dense type
 */
public record Program(
    List<Input> inputs,
    List<Step> steps,
    List<Output> outputs,
    int maxPositions,
    @Nullable WeightFormat roundedCache) {
  public Program withRoundedCache(@Nullable WeightFormat type) {
    return new Program(inputs, steps, outputs, maxPositions, type);
  }

  public Program withMaxPositions(int most) {
    return new Program(inputs, steps, outputs, most, roundedCache);
  }

  /** Returns the program with more outputs of rows. */
  public Program alsoGiving(List<Buffer> more) {
    return new Program(
        inputs,
        steps,
        Stream.concat(outputs.stream(), more.stream().map(Output.Rows::new)).distinct().toList(),
        maxPositions,
        roundedCache);
  }

  public static ProgramBuilder builder() {
    return new ProgramBuilder();
  }

  public boolean givesLogits() {
    return outputs.getFirst() instanceof Output.Logits;
  }

  /** Returns how an embedding model or a reranker ends. */
  public Optional<Readout> readout() {
    return outputs.getFirst() instanceof Output.Pooled pooled
        ? Optional.of(pooled.readout())
        : Optional.empty();
  }

  public boolean isLogits(Buffer buffer) {
    return givesLogits() && outputs.getFirst().buffer().equals(buffer);
  }

  /** Returns the width of the logits, which is zero if there are none. */
  public int vocabulary() {
    return givesLogits() ? outputs.getFirst().buffer().width() : 0;
  }

  /** Returns the buffers that are filled before the first step. */
  public List<Buffer> inputRows() {
    return inputs.stream()
        .flatMap(
            input ->
                input instanceof Input.Rows(Buffer buffer) ? Stream.of(buffer) : Stream.empty())
        .toList();
  }

  /** Returns the buffers that are read after the last step. */
  public List<Buffer> outputRows() {
    return outputs.stream().skip(givesLogits() ? 1 : 0).map(Output::buffer).toList();
  }

  /** Returns those of them that are given for every row, beside logits. */
  public List<Buffer> taps() {
    return outputs.stream().filter(Output.Tap.class::isInstance).map(Output::buffer).toList();
  }

  /** Returns the width of the residual stream. */
  public int hiddenSize() {
    return uses().getFirst().getFirst().width();
  }

  /** Says whether each row sees only earlier ones, so that a sequence may come in parts. */
  public boolean isCausal() {
    return steps.stream()
        .noneMatch(
            step ->
                step instanceof Step.Attention it && !it.heads().causal()
                    || step instanceof GridStep.Attend);
  }

  /** Returns the most rows of a picture that must be in one batch, since they see each other. */
  public int block() {
    return attentions().stream().mapToInt(step -> step.heads().block()).max().orElse(0);
  }

  /**
   * Says whether each row of a batch is an image. A sequence is then {@link #maxPositions} views.
   */
  public boolean hasGrids() {
    return inputs.getFirst() instanceof Input.Rows(Buffer buffer) && buffer.rows() > 1;
  }

  /** Returns how many tokens the embedding table has, whatever their types. */
  public int embeddedTokens() {
    return stepsOf(Step.Embed.class).getFirst().tokens().rows();
  }

  /** Returns how many different tokens the program takes. */
  public int tokens() {
    return inputs.stream()
        .mapToInt(input -> input instanceof Input.Tokens(int count) ? count : 0)
        .sum();
  }

  public <T extends Step> List<T> stepsOf(Class<T> kind) {
    return steps.stream().filter(kind::isInstance).map(kind::cast).toList();
  }

  /** Returns the first attention step that fills each KV slot. */
  public List<Step.Attention> slots() {
    var seen = new HashSet<Integer>();
    return attentions().stream().filter(step -> seen.add(step.slot())).toList();
  }

  /**
   * Returns the attention steps whose keys and values may be dropped once a window has passed them.
   * A window of one only fills a slot for another program.
   */
  public List<Step.Attention> slidingSlots() {
    if (stateBytes() > 0) return List.of();
    return slots().stream()
        .filter(step -> step.heads().causal() && step.heads().window() > 1)
        .filter(step -> step.heads().window() != Heads.NO_WINDOW)
        .toList();
  }

  /** Returns the widest window of those, or zero. */
  public int slidingWindow() {
    return slidingSlots().stream().mapToInt(step -> step.heads().window()).max().orElse(0);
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
                    || step instanceof Step.Attention it
                        && it.distanceBias() == null
                        && it.heads().scoring().equals(Scoring.PLAIN)
                        && (it.heads().causal() || it.heads().window() == Heads.NO_WINDOW));
  }

  public List<Step.Attention> attentions() {
    return stepsOf(Step.Attention.class);
  }

  /** Returns those, and the likeness of each cross-attention. */
  public List<Step.Attention> attentionsAndLikenesses() {
    return Stream.concat(
            attentions().stream(),
            stepsOf(Step.CrossAttention.class).stream().map(Step.CrossAttention::likeness))
        .toList();
  }

  /** Returns how many of a sequence's pages are read from its first row on. */
  public int pagesAcross(int pagePositions) {
    return stepsOf(Step.CrossAttention.class).stream()
        .mapToInt(step -> Math.ceilDiv(step.from() + step.length(), pagePositions))
        .max()
        .orElse(0);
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
    return stepsOf(Step.Linear.class);
  }

  public List<Step.Product> products() {
    return steps.stream().flatMap(step -> step.products().stream()).toList();
  }

  public List<Mixture> mixtures() {
    return stepsOf(Step.Experts.class).stream().map(Step.Experts::mixture).toList();
  }

  public List<Mixture.Expert> experts() {
    return mixtures().stream().flatMap(mixture -> mixture.experts().stream()).toList();
  }

  /** Returns the matrices that every token is multiplied by; a loop's appear once for each pass. */
  public List<Tensor> matrices() {
    return products().stream().flatMap(product -> product.matrices().stream()).toList();
  }

  /** Returns the name of the format that most weights have. */
  public String mainFormat() {
    return matrices().stream()
        .collect(
            Collectors.groupingBy(
                matrix -> matrix.format().name(), Collectors.summingLong(Tensor::weights)))
        .entrySet()
        .stream()
        .max(Map.Entry.comparingByValue())
        .orElseThrow()
        .getKey();
  }

  /**
   * Returns the buffers that each step uses, with the inputs at the first and the outputs at the
   * last.
   */
  public List<List<Buffer>> uses() {
    return uses(Step::buffers);
  }

  /** Does the same, given what a back end uses for a step. */
  public List<List<Buffer>> uses(Function<Step, List<Buffer>> ofStep) {
    return IntStream.range(0, steps.size())
        .mapToObj(
            i ->
                Stream.of(
                        i == 0 ? inputRows() : List.<Buffer>of(),
                        ofStep.apply(steps.get(i)),
                        i == steps.size() - 1 ? outputRows() : List.<Buffer>of())
                    .flatMap(List::stream)
                    .filter(buffer -> !isLogits(buffer))
                    .toList())
        .toList();
  }

  /** Returns the last step that reads or writes each buffer. */
  public Map<Buffer, Integer> lastUses() {
    return ArenaPlan.lastUses(uses());
  }

  /** Returns the last step that is needed for a row which asks for no logits. */
  public int lastStepOfAllRows() {
    if (!givesLogits()) return steps.size() - 1;
    List<Buffer> taps = taps();
    int index = steps.size() - 1;
    while (index > 0
        && !steps.get(index).mixesRows()
        && Collections.disjoint(steps.get(index).writes(), taps)) index--;
    return index;
  }

  /** Returns the last step in which a row's result depends on other rows. */
  public int lastMixingStep() {
    int index = steps.size() - 1;
    while (index > 0 && !steps.get(index).mixesRows()) index--;
    return index;
  }

  /** Returns the buffers that carry values from a step or before it to the steps after it. */
  public List<Buffer> liveAfter(int step) {
    List<List<Buffer>> uses = uses();
    Set<Buffer> earlier =
        uses.stream().limit(step + 1).flatMap(List::stream).collect(Collectors.toSet());
    return uses.stream()
        .skip(step + 1)
        .flatMap(List::stream)
        .distinct()
        .filter(earlier::contains)
        .toList();
  }

  /**
   * Returns the steps before which only the residual stream passes, so that another device can go
   * on from there.
   */
  public List<Integer> cuts() {
    Map<Buffer, Integer> lastUses = lastUses();
    List<List<Buffer>> uses = uses();
    var live = new HashSet<Buffer>();
    var cuts = new ArrayList<Integer>();
    for (int step = 0; step + 1 < steps.size(); step++) {
      int done = step;
      live.addAll(uses.get(step));
      live.removeIf(buffer -> lastUses.getOrDefault(buffer, done) == done);
      if (live.size() == 1) cuts.add(step + 1);
    }
    return cuts;
  }

  /** Returns some of the steps, which take and give whatever passes between them and the others. */
  public Program segment(int from, int to) {
    return new Program(
        from == 0 ? inputs : liveAfter(from - 1).stream().<Input>map(Input.Rows::new).toList(),
        steps.subList(from, to),
        to == steps.size()
            ? outputs
            : liveAfter(to - 1).stream().<Output>map(buffer -> new Output.Rows(buffer)).toList(),
        maxPositions,
        roundedCache);
  }

  /** Returns the steps up to where weights are first used again, and then the head. */
  public Optional<Program> firstLoop() {
    var seen = new HashSet<Tensor>();
    Buffer residual = steps.getFirst().writes().getFirst();
    int end = 0;
    for (int i = 0; i < steps.size(); i++) {
      if (!(steps.get(i) instanceof Step.Linear linear)) continue;
      Step.Product product = linear.products().getFirst();
      if (!seen.add(product.projection().weight()) && steps.getLast() instanceof Step.Linear head) {
        var some = new ArrayList<>(steps.subList(0, end));
        some.add(new Step.Linear(residual, head.norm(), head.products()));
        return Optional.of(
            new Program(inputs, List.copyOf(some), outputs, maxPositions, roundedCache));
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

  /** Returns those of the tensors that are one row. */
  public List<Tensor> vectors() {
    return tensors().stream().filter(tensor -> tensor.rows() == 1).toList();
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
