package dev.adder.cuda;

import dev.adder.backend.Batch;
import dev.adder.backend.ExpertStacks;
import dev.adder.cuda.PhaseWords.Attention;
import dev.adder.cuda.PhaseWords.Common;
import dev.adder.cuda.PhaseWords.Convolve;
import dev.adder.cuda.PhaseWords.Delta;
import dev.adder.cuda.PhaseWords.Experts;
import dev.adder.cuda.PhaseWords.Product;
import dev.adder.program.Buffer;
import dev.adder.program.DeltaRule;
import dev.adder.program.GridStep;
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
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * A program as the megakernel's phases. Each distinct kind of phase becomes specialised code, and
 * each phase its {@link PhaseWords}.
 */
final class DecodePlan {
  private static final int SPARE_PHASES = 1;
  private static final int RELAYED_WORDS = 10;
  private static final int MOST_NORMED_GROUPS = 256;

  /** A phase, with the number of its kind. */
  private record Phase(int kind, PhaseWords words) {}

  private final Layout layout;
  private final DecodeShape shape;
  private final Channels channels;
  private final List<String> kinds = new ArrayList<>();
  private final List<String> labels = new ArrayList<>();
  private final List<Phase> phases = new ArrayList<>();
  // The next linear step's input, once a phase has rounded it.
  private @Nullable Buffer rounded;

  DecodePlan(Layout layout, DecodeShape shape, Transfers transfers) {
    this.layout = layout;
    this.shape = shape;
    Program program = layout.program();
    channels = new Channels(program, shape.rows());
    for (Buffer input : program.inputRows()) {
      channels.enterInput(input);
      add(
          "input",
          template("Receive", input.width()),
          new PhaseWords()
              .put(Common.OUTPUT, channels.write(input))
              .at(PhaseWords.Transfer.ROWS_AT, transfers.offset(input)));
    }
    for (int i = 0; i < program.steps().size(); i++) {
      Step step = program.steps().get(i);
      Step next = program.steps().get(Math.min(i + 1, program.steps().size() - 1));
      if (program.givesLogits() && i == program.steps().size() - 1) addOutputs(transfers);
      // Batches with pictures go to the tensor cores.
      if (!(step instanceof Step.Inject)) channels.enter(i, step);
      switch (step) {
        case Step.Inject _ -> {}
        case Step.Experts experts -> addExperts(experts);
        case Step.Elementwise elementwise -> addElementwise(elementwise);
        case Step.Convolve convolve -> addConvolution(convolve);
        case Step.Delta delta -> addDelta(delta, next);
        case Step.Embed embed -> addEmbed(embed);
        case Step.Shrink it ->
            add(
                step.label(),
                AdapterPhases.kindOf(it),
                new AdapterPhases(layout, channels).wordsOf(it));
        case Step.Expand it -> {
          var shrink = (Step.Shrink) program.steps().get(i - 2);
          add(
              step.label(),
              AdapterPhases.kindOf(shrink, it),
              new AdapterPhases(layout, channels).wordsOf(shrink, it));
        }
        case Step.HeadLinear it ->
            add(
                step.label(),
                template(
                    "HeadLinear", it.heads(), it.leading(), it.kept(), it.inputs(), it.outputs()),
                inputWords(it.input(), null)
                    .put(Common.OUTPUT, channels.write(it.output()))
                    .at(PhaseWords.HeadLinear.HEAD_WEIGHTS, layout.vector(it.weights())));
        case Step.Clamp it ->
            add(
                step.label(),
                template("Clamp", it.output().width(), it.activation()),
                inputWords(it.input(), null)
                    .put(Common.OUTPUT, channels.write(it.output()))
                    .number(PhaseWords.Clamp.LOW, it.low())
                    .number(PhaseWords.Clamp.HIGH, it.high()));
        case Step.CrossAttention it -> addAttention(it.likeness(), it, next);
        case GridStep _ -> throw new IllegalStateException("grids are not decoded");
        case Step.Normalise normalise ->
            add(
                step.label(),
                template("Normalise", normalise.input().width(), normKind(normalise.norm())),
                inputWords(normalise.input(), normalise.norm())
                    .put(Common.OUTPUT, channels.write(normalise.output())));
        case Step.Linear linear -> addLinear(linear, isInputLeft(linear, i));
        case Step.Attention attention -> addAttention(attention, null, next);
      }
    }
    if (program.givesLogits())
      add("choose", template("Choose", program.vocabulary()), new PhaseWords());
    else addOutputs(transfers);
  }

  private void addOutputs(Transfers transfers) {
    for (Buffer output : layout.program().outputRows())
      add(
          "output",
          template("Send", output.width()),
          new PhaseWords()
              .put(Common.INPUT, channels.read(output))
              .at(PhaseWords.Transfer.ROWS_AT, transfers.offset(output)));
  }

  /**
   * Returns how many phases run for rows that want no logits. The head and the choice come last.
   */
  int bodyPhases() {
    return phases.size() - (layout.program().givesLogits() ? 2 : 0);
  }

  private void addEmbed(Step.Embed step) {
    add(
        step.label(),
        template("Embed", step.output().width(), format(step.tokens()), format(step.positions())),
        new PhaseWords()
            .at(PhaseWords.Embed.TOKEN_TABLE, layout.matrix(step.tokens()))
            .at(PhaseWords.Embed.POSITION_TABLE, layout.matrix(step.positions()))
            .number(PhaseWords.Embed.TABLE_SCALE, step.scale())
            .put(Common.OUTPUT, channels.write(step.output())));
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
    int[] words = new int[PhaseWords.COUNT * (phases.size() + SPARE_PHASES)];
    for (int i = 0; i < phases.size(); i++) {
      words[PhaseWords.COUNT * i] = phases.get(i).kind;
      phases.get(i).words.write(words, PhaseWords.COUNT * i);
    }
    return words;
  }

  // A convolution uses no shared memory, so every block still has what the step before it took.
  private boolean isInputLeft(Step.Linear step, int index) {
    List<Step> steps = layout.program().steps();
    return index >= 2
        && !shape.tuning().stepwise()
        && steps.get(index - 1) instanceof Step.Convolve
        && steps.get(index - 2) instanceof Step.Linear earlier
        && earlier.input().equals(step.input())
        && step.norm() != null
        && step.norm().equals(earlier.norm())
        && earlier.writes().stream().mapToInt(output -> Layout.panels(output.width())).sum()
            >= shape.grid()
        && Scratch.encodings(earlier.matrices()).equals(Scratch.encodings(step.matrices()));
  }

  private void addLinear(Step.Linear step, boolean isInputLeft) {
    int columns = step.input().width();
    int relayed = relayedGroups(step);
    if (relayed > 0 && rounded == null && !isInputLeft) {
      boolean normed = step.norm() != null;
      rounded = roundedBuffer(relayed, normed);
      PhaseWords relay =
          inputWords(step.input(), step.norm()).put(Common.OUTPUT, channels.write(rounded));
      add(step.label() + ", rounding", template("Relay", columns, relayed, normed), relay);
    }
    PhaseWords words = inputWords(Objects.requireNonNullElse(rounded, step.input()), step.norm());
    rounded = null;
    var products = new ArrayList<String>();
    int firstPanel = 0;
    for (Step.Product product : step.products()) {
      Projection projection = product.projection();
      boolean isLogits = layout.program().isLogits(product.output());
      words.addProduct(
          products.size(),
          new PhaseWords()
              .at(Product.WEIGHT, layout.matrix(projection.weight()))
              .at(Product.FACTOR, layout.matrix(product.factor()))
              .at(Product.BIAS, layout.vector(projection.bias()))
              .put(Product.DESTINATION, isLogits ? () -> 0 : channels.write(product.output()))
              .number(Product.SCALE, product.scale()));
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
                "Linear",
                columns,
                normKind(step.norm()),
                relayed,
                isInputLeft,
                String.join(", ", products))
            : template("WideLinear", columns, sectionPackets, relayed, products.getFirst()),
        words);
  }

  private Buffer roundedBuffer(int groups, boolean normed) {
    return new Buffer(
        Integer.MIN_VALUE + phases.size(), (RELAYED_WORDS + (normed ? 1 : 0)) * groups);
  }

  // Returns zero unless the input is worth the extra exchange of relay.cuh.
  private int relayedGroups(Step.Linear step) {
    int groups = step.matrices().stream().mapToInt(Layout::groups).max().orElseThrow();
    Norm norm = step.norm();
    boolean gains =
        shape.rows() > 1
            && shape.rows() * step.input().width() >= shape.tuning().relayedValues()
            && (norm == null || !norm.centred() && groups <= MOST_NORMED_GROUPS)
            && step.matrices().stream().allMatch(matrix -> matrix.format().hasIntegerLevels())
            && step.writes().stream().noneMatch(layout.program()::isLogits);
    // A row's words must fill its place, which is padded to 32 of them.
    int multiple = norm == null ? 16 : 32;
    return gains ? Math.ceilDiv(groups, multiple) * multiple : 0;
  }

  // A block that holds whole groups can round them itself, and spare the next step its relay.
  private boolean roundsFor(Step next, Buffer output) {
    boolean rounds =
        next instanceof Step.Linear linear
            && linear.input().equals(output)
            && linear.norm() == null
            && channels.diesInNextStep(output)
            && 32 * relayedGroups(linear) == output.width();
    if (rounds) rounded = roundedBuffer(output.width() / 32, false);
    return rounds;
  }

  private void addAttention(Step.Attention step, Step.@Nullable CrossAttention across, Step next) {
    Heads heads = step.heads();
    boolean rounds =
        heads.size() % 128 == 0 && layout.cacheBits() != 4 && roundsFor(next, step.output());
    HeadKind kind = HeadKind.of(step);
    var partials =
        new Buffer(
            -1 - step.output().id(),
            heads.queries() * shape.scratch().splits(kind) * (kind.padded() + 4));
    PhaseWords words =
        new PhaseWords()
            .put(Attention.QUERIES, channels.read(step.queries()))
            .put(Attention.KEYS, channels.read(step.keys()))
            .put(Attention.VALUES, channels.read(step.values()))
            .put(Attention.PARTIALS, channels.write(partials))
            .put(
                Attention.ATTENDED,
                channels.write(Objects.requireNonNullElse(rounded, step.output())))
            .put(Attention.KV_SLOT, () -> layout.slot(step))
            .put(Attention.WINDOW, across == null ? heads::window : across::length)
            .put(Attention.FIRST_PAGE, () -> across == null ? 0 : across.from() / Batch.PAGE)
            .number(Attention.SCORE_SCALE, heads.scale())
            .at(Attention.QUERY_NORM, layout.normWeight(step.queryNorm()))
            .at(Attention.KEY_NORM, layout.normWeight(step.keyNorm()))
            .number(
                Attention.HEAD_EPSILON, step.queryNorm() == null ? 0 : step.queryNorm().epsilon())
            .at(Attention.VALUE_NORM, layout.normWeight(step.valueNorm()))
            .at(Attention.SINK_SCORES, layout.vector(step.sinks()));
    add("attention", namespace(kind) + "::" + template("Attend", across != null), words);
    add(
        "attention, combining",
        namespace(kind) + "::" + template("Combine", rounds, across != null),
        words);
  }

  private void addExperts(Step.Experts step) {
    Mixture mixture = step.mixture();
    Mixture.Routing routing = mixture.routing();
    ExpertStacks stacks = layout.stacks(step);
    var inners =
        new Buffer(
            -1 - step.scores().id(),
            mixture.used() * Layout.panels(mixture.inner()) * Layout.PANEL);
    PhaseWords words =
        inputWords(step.input(), step.norm())
            .put(Common.OUTPUT, channels.write(step.output()))
            .put(Experts.SCORES, channels.read(step.scores()))
            .put(Experts.INNERS, channels.write(inners))
            .at(Experts.GATES, layout.matrix(stacks.gates().weight()))
            .at(Experts.UPS, layout.matrix(stacks.ups().weight()))
            .at(Experts.DOWNS, layout.matrix(stacks.downs().weight()))
            .at(Experts.GATE_BIASES, layout.vector(stacks.gates().bias()))
            .at(Experts.UP_BIASES, layout.vector(stacks.ups().bias()))
            .at(Experts.DOWN_BIASES, layout.vector(stacks.downs().bias()))
            .at(Experts.PREFERENCES, layout.vector(routing.preferences()))
            .at(Experts.GAINS, layout.vector(routing.gains()));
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
            routing.groups(),
            routing.usedGroups(),
            format(stacks.gates().weight()),
            format(stacks.downs().weight()),
            mixture.activation(),
            mixture.upActivation(),
            stacks.gates().bias() != null,
            step.accumulates(),
            shape.scratch().sectionPackets(mixture)),
        words);
  }

  private void addElementwise(Step.Elementwise step) {
    Norm norm = step.norm();
    PhaseWords words =
        inputWords(step.input(), norm)
            .put(PhaseWords.Elementwise.PREVIOUS, channels.read(step.output()))
            .put(Common.OUTPUT, channels.write(step.output()))
            .number(PhaseWords.Elementwise.SUM_SCALE, step.scale())
            .put(PhaseWords.Elementwise.FACTORS_FROM, step::from);
    add(
        step.label(),
        norm == null
            ? template("Multiply", step.output().width(), step.input().width())
            : template("AddNormed", step.output().width(), step.run(), step.onlyNormalises()),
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
        inputWords(step.input(), null)
            .put(Convolve.BEFORE, step.before() == null ? () -> 0 : channels.read(step.before()))
            .put(Convolve.AFTER, step.after() == null ? () -> 0 : channels.read(step.after()))
            .at(Convolve.WEIGHTS, layout.vector(step.taps()))
            .put(Common.OUTPUT, channels.write(step.output()))
            .put(Convolve.STATE, () -> layout.stateOffset(step)));
  }

  private void addDelta(Step.Delta step, Step next) {
    DeltaRule rule = step.rule();
    boolean rounds = step.output().width() == 128 * rule.values() && roundsFor(next, step.output());
    add(
        step.label(),
        template("Delta", Recurrences.shape(rule), rounds),
        inputWords(step.heads(), rule.norm())
            .put(Delta.STRENGTHS, channels.read(step.strengths()))
            .put(Delta.DECAYS, channels.read(step.decays()))
            .put(Delta.GATES, channels.read(step.gates()))
            .put(Common.OUTPUT, channels.write(Objects.requireNonNullElse(rounded, step.output())))
            .put(Delta.STATE, () -> layout.stateOffset(step))
            .at(Delta.SKIPS, layout.vector(rule.skips()))
            .at(Delta.RATES, layout.vector(rule.rates()))
            .at(Delta.BIASES, layout.vector(rule.biases())));
  }

  private PhaseWords inputWords(Buffer input, @Nullable Norm norm) {
    return new PhaseWords()
        .put(Common.INPUT, channels.read(input))
        .at(Common.NORM_WEIGHT, layout.normWeight(norm))
        .at(Common.NORM_BIAS, layout.vector(norm == null ? null : norm.bias()))
        .number(Common.EPSILON, norm == null ? 0 : norm.epsilon());
  }

  private void add(String label, String kind, PhaseWords words) {
    if (!kinds.contains(kind)) kinds.add(kind);
    phases.add(new Phase(kinds.indexOf(kind), words));
    labels.add(label);
  }

  static String template(String name, Object... arguments) {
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
}
