package dev.adder.vulkan;

import dev.adder.backend.Struct;
import dev.adder.program.Activation;
import dev.adder.program.Norm;
import dev.adder.program.Step;
import dev.adder.tensor.WeightFormat;
import dev.adder.vulkan.Abi.Form;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Turns linear steps and norms into dispatches. */
record Products(Parts parts, List<Command> commands) {
  /** The most rows that few.slang takes. */
  static final int FEW = 16;

  // Where there are cooperative matrices, they are quicker from fewer rows on.
  private static final int FEW_BESIDE_TILES = 8;
  private static final int MOST_TEAMS = 8;
  private static final int WANTED_GROUPS = 256;

  /**
   * One stack's product, with the ending of ending.slang.
   *
   * @param groups for experts, where their groups of rows are listed
   */
  private record Target(
      Fused.Stack stack,
      Rows output,
      long bias,
      Step.@Nullable Product product,
      @Nullable Groups groups) {
    Target(Fused.Stack stack, Rows output, long bias, Step.@Nullable Product product) {
      this(stack, output, bias, product, null);
    }

    Struct.Value ending(int column) {
      return Abi.ENDING
          .create()
          .set("output", output.columns(column, output.width() - column).value())
          .set("bias", bias == 0 ? 0 : bias + 4L * column)
          .set("factorBias", groups == null ? 0 : groups.upBias)
          .setFloat("scale", product == null ? 1 : product.scale());
    }

    Command.Kernel kernel(String name, int... more) {
      IntStream ending =
          IntStream.of(
              stack.gated() ? 1 : 0,
              product == null ? 0 : product.activation().code(),
              product != null && product.accumulate() ? 1 : 0,
              groups == null ? 0 : 1 + groups.upActivation.code());
      return Packing.of(stack.format())
          .kernel(name, IntStream.concat(ending, IntStream.of(more)).toArray());
    }
  }

  /** The groups of rows that experts multiply, which are single rows unless they were sorted. */
  record Groups(long at, int count, boolean sorted, long upBias, Activation upActivation) {}

  /** Returns how many rows make a sorted group, for experts of a format. */
  int side(WeightFormat format) {
    return parts.traits().hasTilesFor(format) ? 8 * parts.traits().tile() : 64;
  }

  /** Stages the rows that a list names, or else all in order, for a product of sorted groups. */
  void stageFor(
      Fused.Stack stack, Rows input, @Nullable Norm norm, long picks, Rows staged, int rows) {
    stage("stage", input, norm, picks, staged, formFor(stack.format()), rows);
  }

  void multiply(
      Fused.Stack stack,
      Step.Product product,
      Groups groups,
      Rows input,
      @Nullable Norm norm,
      Rows output,
      int pairs) {
    commands.add(new Command.Barrier(stack.gated() ? "experts: gate and up" : "experts: down"));
    multiply(
        new Target(
            stack, output, parts.vectors().offset(product.projection().bias()), product, groups),
        input,
        norm,
        formFor(stack.format()),
        pairs,
        null);
  }

  void normalise(Step.Normalise step, int rows, long picks) {
    stage(
        step.label(),
        parts.layout().rows(step.input()),
        step.norm(),
        picks,
        parts.layout().rows(step.output()),
        Form.FLOATS,
        rows);
  }

  void normalise(Rows input, @Nullable Norm norm, Rows output, int rows) {
    stage("norm", input, norm, 0, output, Form.FLOATS, rows);
  }

  /** Stores one product of FP32 weights, with its bias and activation. */
  void multiply(Step.Product product, Rows input, Rows output, int rows) {
    var fused = new Fused(List.of(product));
    commands.add(new Command.Barrier("product"));
    multiply(
        new Target(fused.stacks().getFirst(), output, parts.vectors().bias(fused), product.plain()),
        input,
        null,
        Form.FLOATS,
        rows,
        null);
  }

  /** Adds a step for some rows, which are the first or else those that a list picks. */
  void project(Step.Linear step, int rows, long picks) {
    List<Fused> all = Fused.of(step);
    Rows input = parts.layout().rows(step.input());
    Norm norm = step.norm();
    boolean tiles =
        step.matrices().stream().allMatch(matrix -> parts.traits().hasTilesFor(matrix.format()));
    boolean few = rows <= (tiles ? FEW_BESIDE_TILES : FEW);
    boolean direct = picks == 0 && (norm == null || few && !norm.centred() && norm.bias() == null);
    Map<Form, List<Target>> byForm =
        all.stream()
            .flatMap(this::targets)
            .collect(
                Collectors.groupingBy(
                    target -> few ? Form.FLOATS : formFor(target.stack.format()),
                    TreeMap::new,
                    Collectors.toList()));
    byForm.forEach(
        (form, targets) -> {
          boolean staged = !direct || form != Form.FLOATS;
          Rows source = staged ? parts.layout().rows(ArenaLayout.staged(step)) : input;
          if (staged) stage("stage", input, norm, picks, source, form, rows);
          commands.add(new Command.Barrier(step.label()));
          var splits = new Splits(parts.layout());
          for (Target target : targets)
            multiply(target, source, staged ? null : norm, form, rows, splits);
          splits.gather(commands);
        });
    all.stream().filter(fused -> fused.stacks().size() > 1).forEach(fused -> gate(fused, rows));
  }

  private Stream<Target> targets(Fused fused) {
    List<Fused.Stack> stacks = fused.stacks();
    if (stacks.size() == 1) return Stream.of(whole(fused));
    return IntStream.range(0, 2).mapToObj(i -> new Target(stacks.get(i), half(fused, i), 0, null));
  }

  private Target whole(Fused fused) {
    return new Target(
        fused.stacks().getFirst(),
        parts.layout().rows(fused.first().output()),
        parts.vectors().bias(fused),
        fused.first());
  }

  private Rows half(Fused fused, int which) {
    return parts
        .layout()
        .rows(ArenaLayout.apart(fused))
        .columns(which * fused.column(1), fused.column(1));
  }

  private void gate(Fused fused, int rows) {
    Struct.Value job =
        Abi.GATE
            .create()
            .set("gate", half(fused, 0).value())
            .set("up", half(fused, 1).value())
            .set("ending", whole(fused).ending(0));
    commands.add(new Command.Barrier("gate"));
    commands.add(
        new Command.Dispatch(
            whole(fused).kernel("gate"),
            parts.slabs().getFirst(),
            job,
            Math.ceilDiv(fused.column(1), 512),
            rows,
            1,
            0));
  }

  private Form formFor(WeightFormat format) {
    if (parts.traits().hasTilesFor(format))
      return format == WeightFormat.BF16
          ? Form.BF16_HALVES
          : format.hasIntegerLevels() ? Form.SHUFFLED_HALVES : Form.HALVES;
    return usesDots(format) ? Form.BYTES : Form.FLOATS;
  }

  private boolean usesDots(WeightFormat format) {
    return parts.traits().dots() && format.hasIntegerLevels();
  }

  private void stage(
      String label, Rows input, @Nullable Norm norm, long picks, Rows output, Form form, int rows) {
    Struct.Value job =
        Abi.STAGE
            .create()
            .set("input", input.value())
            .set("output", output.value())
            .set("norm", parts.vectors().norm(norm))
            .set("picks", picks);
    commands.add(new Command.Barrier(label));
    commands.add(
        new Command.Dispatch(
            new Command.Kernel("stage", List.of(form.code())),
            parts.slabs().getFirst(),
            job,
            rows,
            1,
            1,
            0));
  }

  private void multiply(
      Target target,
      Rows input,
      @Nullable Norm norm,
      Form form,
      int rows,
      @Nullable Splits splits) {
    Fused.Stack stack = target.stack;
    int gated = stack.gated() ? 1 : 0;
    for (WeightPlan.Piece piece : parts.weights().pieces(stack)) {
      Groups groups = target.groups;
      Struct.Value job =
          Abi.PRODUCT
              .create()
              .set("matrix", piece.value(stack))
              .set(
                  "ending",
                  target.ending(groups != null ? 0 : piece.firstPanel() * Packing.PANEL >> gated))
              .set("input", input.value())
              .set("rows", rows)
              .set("splits", 1)
              .set("grouping.groups", groups == null ? 0 : groups.at)
              .set("grouping.expertPanels", stack.expertPanels())
              .set("grouping.firstPanel", piece.firstPanel())
              .set("norm", parts.vectors().norm(norm));
      int panels = groups == null ? piece.panels() : stack.expertPanels();
      Tiling tiling =
          groups != null
              ? (groups.sorted
                  ? many(target, form, side(stack.format()))
                  : few(target, panels * rows, 1, norm != null))
              : rows <= FEW && !form.isForTiles()
                  ? few(target, panels, rows, norm != null)
                  : many(target, form, rows);
      int across = groups == null ? Math.ceilDiv(rows, tiling.rows) : groups.count;
      int down = Math.ceilDiv(panels, tiling.panels);
      int deep =
          splits == null || !form.isForTiles()
              ? 1
              : splits.share(job, across * down, stack.units(), 4L * rows * panels * Packing.PANEL);
      Gpu.Storage slab = parts.slabs().get(piece.slab());
      commands.add(
          new Command.Dispatch(
              tiling.kernel,
              slab,
              job,
              across,
              down,
              deep,
              (long) rows * panels * Packing.PANEL * input.width()));
      if (splits != null && deep > 1)
        splits.owe(
            new Command.Dispatch(
                target.kernel("gather"),
                slab,
                job,
                Math.ceilDiv(panels * Packing.PANEL >> gated, 512),
                rows,
                1,
                0));
    }
  }

  /** A kernel, and the rows and panels of each of its workgroups. */
  private record Tiling(Command.Kernel kernel, int rows, int panels) {}

  private Tiling many(Target target, Form form, int rows) {
    Fused.Stack stack = target.stack;
    int side = side(stack.format());
    int odd = stack.units() % 2;
    if (!form.isForTiles())
      return new Tiling(
          target.kernel(form == Form.BYTES ? "tiled-dots" : "tiled", odd),
          side,
          side / Packing.PANEL);
    int twoTiles = 2 * parts.traits().tile();
    int rowTiles = Math.min(Math.ceilDiv(rows, twoTiles), side / twoTiles);
    return new Tiling(
        target.kernel(parts.traits().withTiles("cooperative", stack.format()), odd, rowTiles),
        rowTiles * twoTiles,
        side / Packing.PANEL);
  }

  // Staging the input is costly, so a workgroup has as many teams as still leaves enough of them.
  // A thread keeps up to 128 bytes of weights on their way.
  private Tiling few(Target target, int allPanels, int rows, boolean normed) {
    Fused.Stack stack = target.stack;
    boolean dots = usesDots(stack.format());
    int together = rows <= 2 ? rows : 4;
    int panels = stack.gated() ? 2 : 1;
    int teams =
        Math.clamp(
            Integer.highestOneBit(
                allPanels / panels / (together < 4 ? WANTED_GROUPS : WANTED_GROUPS * 2 / 3)),
            1,
            MOST_TEAMS);
    int streams = Math.clamp(32 / Packing.of(stack.format()).lowBits(), 1, 4);
    int lanes = parts.traits().threads() / Packing.PANEL / teams;
    int sharedUnits = dots ? 384 : parts.traits().threads() / 2;
    int depth =
        Math.clamp(
            streams / panels,
            1,
            Math.min(sharedUnits / together / lanes, Math.ceilDiv(stack.units(), lanes)));
    return new Tiling(
        target.kernel(
            dots ? "few-dots" : parts.traits().widest("few"),
            together,
            teams,
            depth,
            normed ? 1 : 0,
            stack.matrices().getFirst().columns() % Packing.UNIT),
        together,
        teams * panels);
  }
}
