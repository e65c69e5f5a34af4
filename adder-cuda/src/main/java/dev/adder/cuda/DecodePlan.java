package dev.adder.cuda;

import dev.adder.backend.ExpertStacks;
import dev.adder.program.Buffer;
import dev.adder.program.DeltaRule;
import dev.adder.program.Heads;
import dev.adder.program.Mixture;
import dev.adder.program.Norm;
import dev.adder.program.Program;
import dev.adder.program.Projection;
import dev.adder.program.Step;
import dev.adder.tensor.Tensor;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.function.IntSupplier;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A program as the megakernel's phases. Each distinct kind of phase becomes specialised code, and
 * each phase 32 words that say where its weights and buffers are, in the order the kernels name
 * them.
 */
final class DecodePlan {
  static final int WORDS = 32;
  private static final int SPARE_PHASES = 1;
  private static final int PRODUCT_WORDS = 8;
  private static final int RELAYED_WORDS = 10;
  private static final IntSupplier UNUSED = place(0);

  private final Layout layout;
  private final DecodeShape shape;
  private final Channels channels;
  private final List<String> kinds = new ArrayList<>();
  private final List<String> labels = new ArrayList<>();
  private final List<List<IntSupplier>> phases = new ArrayList<>();
  // The next linear step's input, once a phase has rounded it.
  private @Nullable Buffer rounded;

  DecodePlan(Layout layout, DecodeShape shape) {
    this.layout = layout;
    this.shape = shape;
    Program program = layout.program();
    channels = new Channels(program, shape.rows());
    for (int i = 0; i < program.steps().size(); i++) {
      Step step = program.steps().get(i);
      channels.enter(i, step);
      switch (step) {
        case Step.Experts experts -> addExperts(experts);
        case Step.Blend blend -> addBlend(blend);
        case Step.Convolve convolve -> addConvolution(convolve);
        case Step.Delta delta -> addDelta(delta);
        case Step.Embed embed ->
            add(
                step.label(),
                template(
                    "Embed",
                    embed.output().width(),
                    format(embed.tokens()),
                    format(embed.positions())),
                List.of(
                    place(layout.matrix(embed.tokens())),
                    place(layout.matrix(embed.positions())),
                    number(embed.scale()),
                    UNUSED,
                    channels.write(embed.output())));
        case Step.Normalise normalise -> {
          List<IntSupplier> words = inputWords(normalise.input(), normalise.norm());
          words.add(channels.write(normalise.output()));
          add(
              step.label(),
              template("Normalise", normalise.input().width(), normKind(normalise.norm())),
              words);
        }
        case Step.Linear linear -> addLinear(linear);
        case Step.Attention attention -> addAttention(attention, program.steps().get(i + 1));
      }
    }
    add("choose", template("Choose", program.vocabulary()), List.of());
  }

  DecodeShape shape() {
    return shape;
  }

  int phaseCount() {
    return phases.size();
  }

  /** Returns what a profile calls each phase. */
  List<String> labels() {
    return labels;
  }

  long exchangeBytes() {
    return channels.bytes();
  }

  String source() {
    String list =
        IntStream.range(0, kinds.size())
            .mapToObj(i -> "X(" + i + ", " + kinds.get(i) + ")")
            .collect(Collectors.joining(" "));
    Sources source = shape.defineIn(Sources.of(layout)).include("linear.cuh");
    for (HeadKind kind : layout.headKinds()) {
      source.within(
          namespace(kind),
          inner ->
              kind.declareIn(inner)
                  .constant("SPLITS", shape.scratch().splits(kind))
                  .constant("MERGED_HEADS", shape.scratch().mergedHeads(kind))
                  .constant("FREQUENCIES", layout.frequencies(kind.rotary()))
                  .include("attend.cuh"));
    }
    return source
        .define(
            "FIND_TURNS",
            layout.headKinds().stream()
                .map(kind -> namespace(kind) + "::find_turns()")
                .collect(Collectors.joining(", ")))
        .define("PHASE_KINDS(X)", list)
        .include("decode.cu")
        .toString();
  }

  private String namespace(HeadKind kind) {
    return "heads" + layout.headKinds().indexOf(kind);
  }

  int[] words() {
    int[] words = new int[WORDS * (phases.size() + SPARE_PHASES)];
    for (int phase = 0; phase < phases.size(); phase++) {
      for (int i = 0; i < phases.get(phase).size(); i++)
        words[WORDS * phase + i] = phases.get(phase).get(i).getAsInt();
    }
    return words;
  }

  private void addLinear(Step.Linear step) {
    int columns = step.input().width();
    int relayed = relayedGroups(step);
    if (relayed > 0 && rounded == null) {
      rounded = roundedBuffer(relayed);
      List<IntSupplier> relay = inputWords(step.input(), null);
      relay.add(channels.write(rounded));
      add(step.label() + ", rounding", template("Relay", columns, relayed), relay);
    }
    List<IntSupplier> words =
        inputWords(Objects.requireNonNullElse(rounded, step.input()), step.norm());
    rounded = null;
    var products = new ArrayList<String>();
    int firstPanel = 0;
    for (Step.Product product : step.products()) {
      Projection projection = product.projection();
      boolean isLogits = product.output().equals(layout.program().logits());
      while (words.size() + 1 < PRODUCT_WORDS * (products.size() + 1)) words.add(UNUSED);
      words.addAll(
          List.of(
              place(layout.matrix(projection.weight())),
              place(layout.matrix(product.factor())),
              place(layout.vector(projection.bias())),
              isLogits ? UNUSED : channels.write(product.output()),
              number(product.scale())));
      products.add(
          template(
              "Product",
              columns,
              products.size(),
              firstPanel,
              product.output().width(),
              format(projection.weight()),
              format(product.factor()),
              product.activation(),
              projection.bias() != null,
              isLogits ? "LOGITS" : product.accumulate() ? "ACCUMULATE" : "STORE"));
      firstPanel += Layout.panels(product.output().width());
    }
    int sectionPackets = shape.scratch().sectionPackets(step);
    add(
        step.label(),
        sectionPackets == Scratch.WHOLE
            ? template(
                "Linear", columns, normKind(step.norm()), relayed, String.join(", ", products))
            : template("WideLinear", columns, sectionPackets, relayed, products.getFirst()),
        words);
  }

  private Buffer roundedBuffer(int groups) {
    return new Buffer(Integer.MIN_VALUE + phases.size(), RELAYED_WORDS * groups);
  }

  // Returns zero unless the input is worth the extra exchange of relay.cuh.
  private int relayedGroups(Step.Linear step) {
    boolean gains =
        shape.rows() > 1
            && shape.rows() * step.input().width() >= shape.tuning().relayedValues()
            && step.norm() == null
            && step.matrices().stream().allMatch(matrix -> matrix.format().isQuantised())
            && !step.buffers().contains(layout.program().logits());
    int groups = step.matrices().stream().mapToInt(Layout::groups).max().orElseThrow();
    return gains ? Math.ceilDiv(groups, 16) * 16 : 0;
  }

  private void addAttention(Step.Attention step, Step next) {
    Heads heads = step.heads();
    // A block that holds whole groups can round them itself, and spare the next step its relay.
    boolean rounds =
        next instanceof Step.Linear linear
            && linear.input().equals(step.output())
            && channels.diesInNextStep(step.output())
            && 32 * relayedGroups(linear) == step.output().width()
            && heads.size() % 128 == 0
            && layout.cacheBits() != 4;
    if (rounds) rounded = roundedBuffer(step.output().width() / 32);
    HeadKind kind = HeadKind.of(step);
    var partials =
        new Buffer(
            -1 - step.output().id(),
            heads.queries() * shape.scratch().splits(kind) * (kind.padded() + 4));
    List<IntSupplier> words =
        List.of(
            channels.read(step.queries()),
            channels.read(step.keys()),
            channels.read(step.values()),
            channels.write(partials),
            channels.write(Objects.requireNonNullElse(rounded, step.output())),
            () -> layout.slot(step),
            heads::window,
            number(heads.scale()),
            place(layout.normWeight(step.queryNorm())),
            place(layout.normWeight(step.keyNorm())),
            number(step.queryNorm() == null ? 0 : step.queryNorm().epsilon()),
            place(layout.normWeight(step.valueNorm())),
            place(layout.vector(step.sinks())));
    add("attention", namespace(kind) + "::Attend", words);
    add("attention, combining", namespace(kind) + "::" + template("Combine", rounds), words);
  }

  private void addExperts(Step.Experts step) {
    Mixture mixture = step.mixture();
    Mixture.Routing routing = mixture.routing();
    ExpertStacks stacks = layout.stacks(step);
    var inners =
        new Buffer(
            -1 - step.scores().id(),
            mixture.used() * Layout.panels(mixture.inner()) * Layout.PANEL);
    List<IntSupplier> words = inputWords(step.input(), step.norm());
    words.addAll(
        List.of(
            channels.write(step.output()), channels.read(step.scores()), channels.write(inners)));
    stacks.all().forEach(stack -> words.add(place(layout.matrix(stack.weight()))));
    stacks.all().forEach(stack -> words.add(place(layout.vector(stack.bias()))));
    words.addAll(
        List.of(
            place(layout.vector(routing.preferences())), place(layout.vector(routing.gains()))));
    add(
        step.label(),
        template(
            "Experts",
            step.input().width(),
            mixture.inner(),
            mixture.experts().size(),
            mixture.used(),
            routing.sigmoid(),
            routing.renormalised(),
            format(stacks.gates().weight()),
            format(stacks.downs().weight()),
            mixture.activation(),
            mixture.upActivation(),
            stacks.gates().bias() != null,
            step.accumulates(),
            shape.scratch().sectionPackets(mixture)),
        words);
  }

  private void addBlend(Step.Blend step) {
    Norm norm = step.norm();
    List<IntSupplier> words = inputWords(step.input(), norm);
    IntSupplier previous = channels.read(step.output());
    words.addAll(
        List.of(channels.write(step.output()), previous, number(step.scale()), step::from));
    add(
        step.label(),
        norm == null
            ? template("Multiply", step.output().width(), step.input().width())
            : template("AddNormed", step.output().width(), norm.weight().columns()),
        words);
  }

  private void addConvolution(Step.Convolve step) {
    add(
        step.label(),
        template(
            "Convolve",
            step.input().width(),
            step.length(),
            step.activation(),
            step.before() != null),
        List.of(
            channels.read(step.input()),
            step.before() == null ? UNUSED : channels.read(step.before()),
            step.after() == null ? UNUSED : channels.read(step.after()),
            place(layout.vector(step.taps())),
            channels.write(step.output()),
            () -> layout.stateOffset(step)));
  }

  private void addDelta(Step.Delta step) {
    DeltaRule rule = step.rule();
    add(
        step.label(),
        template("Delta", Recurrences.shape(rule)),
        List.of(
            channels.read(step.heads()),
            channels.read(step.strengths()),
            channels.read(step.decays()),
            channels.read(step.gates()),
            channels.write(step.output()),
            () -> layout.stateOffset(step),
            place(layout.vector(rule.rates())),
            place(layout.vector(rule.biases())),
            place(layout.normWeight(rule.norm())),
            number(rule.norm().epsilon())));
  }

  private List<IntSupplier> inputWords(Buffer input, @Nullable Norm norm) {
    return new ArrayList<>(
        List.of(
            channels.read(input),
            place(layout.normWeight(norm)),
            place(layout.vector(norm == null ? null : norm.bias())),
            number(norm == null ? 0 : norm.epsilon())));
  }

  private void add(String label, String kind, List<IntSupplier> words) {
    if (!kinds.contains(kind)) kinds.add(kind);
    int number = kinds.indexOf(kind);
    var phase = new ArrayList<>(words);
    phase.addFirst(() -> number);
    phases.add(phase);
    labels.add(label);
  }

  private static String template(String name, Object... arguments) {
    return Stream.of(arguments)
        .map(String::valueOf)
        .collect(Collectors.joining(", ", name + "<", ">"));
  }

  static String format(@Nullable Tensor matrix) {
    return matrix == null ? "NO_FORMAT" : matrix.format().name();
  }

  private static String normKind(@Nullable Norm norm) {
    return norm == null ? "NO_NORM" : norm.centred() ? "LAYER_NORM" : "RMS_NORM";
  }

  private static IntSupplier place(long offset) {
    return () -> (int) (offset / Layout.ALIGNMENT);
  }

  private static IntSupplier number(float value) {
    return () -> Float.floatToRawIntBits(value);
  }
}
