package dev.adder.backend.cpu;

import static java.util.Objects.requireNonNull;

import dev.adder.Status;
import dev.adder.backend.Batch;
import dev.adder.program.Activation;
import dev.adder.program.Mixture;
import dev.adder.program.Step;
import dev.adder.tensor.Tensor;
import java.util.Arrays;

/**
 * Runs each picked expert once, on all the tokens that picked it, in waves of as many experts as
 * the cache holds. A row's results are added in the order of their ranks, so neither the batch nor
 * the cache changes its bits.
 */
final class ExpertsPhase implements Phase {
  private final CpuRunner.Parts parts;
  private final ExpertSpace space;
  private final Mixture mixture;
  private final BoundNorm norm;
  private final Routes routes;
  private final ExpertCache.Entry[] entries;
  private final Step.Product gated;
  private final Step.Product factor;
  private final Step.Product plain;
  private final long[][] biases;
  private final boolean accumulates;
  private final long output;
  private final int hidden;
  private final long stream;
  private final long scores;
  private final long hiddenBytes;
  private final long innerBytes;
  private final long scoreBytes;
  private final long encodedBytes;
  private final float[][] sums;
  private final float[][] terms;
  // Thread 0 writes these before a wave's first barrier.
  private final int[] wave;
  private int waveSize;
  private int nextExpert;

  ExpertsPhase(Step.Experts step, int mostRows, CpuRunner.Parts parts) {
    this.parts = parts;
    space = requireNonNull(parts.experts());
    mixture = step.mixture();
    norm = requireNonNull(BoundNorm.of(step.norm(), parts.kernels(), parts.memory()));
    routes = new Routes(mixture, mostRows);
    entries =
        mixture.experts().stream().map(space.cache()::entry).toArray(ExpertCache.Entry[]::new);
    accumulates = step.accumulates();
    gated = ending(step, mixture.activation());
    factor = ending(step, mixture.upActivation());
    plain = ending(step, Activation.IDENTITY);
    biases =
        mixture.experts().stream()
            .map(
                expert ->
                    expert.projections().stream()
                        .mapToLong(each -> parts.memory().vector(each.bias()))
                        .toArray())
            .toArray(long[][]::new);
    hidden = step.input().width();
    stream = parts.workspace().address(step.input());
    output = parts.workspace().address(step.output());
    scores = parts.workspace().address(step.scores());
    hiddenBytes = ExpertSpace.rowBytes(hidden);
    innerBytes = ExpertSpace.rowBytes(mixture.inner());
    scoreBytes = Workspace.rowBytes(step.scores());
    encodedBytes = ExpertSpace.encodedBytes(Math.max(hidden, mixture.inner()));
    sums = new float[parts.team().size()][hidden];
    terms = new float[parts.team().size()][hidden];
    wave = new int[entries.length];
    for (Mixture.Expert expert : mixture.experts()) {
      if (encoding(expert.gate().weight()) != encoding(expert.up().weight()))
        throw Status.UNSUPPORTED.error(
            "Only one of %s and %s is quantised, which Adder does not run. Use another file of the"
                + " model.",
            expert.gate().weight().storedName(), expert.up().weight().storedName());
    }
  }

  // Kernels read only a product's activation, scale and whether it adds.
  private static Step.Product ending(Step.Experts step, Activation activation) {
    return new Step.Product(
        step.mixture().experts().getFirst().gate(), activation, 1, null, false, step.output());
  }

  @Override
  public void run(int thread, Batch batch, int rows) {
    Team team = parts.team();
    for (int row = team.shareStart(thread, rows); row < team.shareStart(thread + 1, rows); row++)
      norm.apply(stream + row * hiddenBytes, space.normed() + row * hiddenBytes);
    if (thread == 0) {
      routes.find(scores, scoreBytes, rows);
      nextExpert = 0;
    }
    for (boolean last = false; !last; ) {
      if (thread == 0) planWave();
      team.barrier();
      last = nextExpert == entries.length;
      runWave(thread, batch, waveSize);
    }
    for (int row = team.shareStart(thread, rows); row < team.shareStart(thread + 1, rows); row++)
      addResults(row, sums[thread], terms[thread]);
  }

  private void planWave() {
    int most = space.cache().startWave();
    for (waveSize = 0; nextExpert < entries.length; nextExpert++) {
      if (routes.tokens(nextExpert) == 0) continue;
      if (waveSize == most) return;
      wave[waveSize++] = nextExpert;
      space.cache().claim(entries[nextExpert], routes.tokens(nextExpert));
    }
  }

  private void runWave(int thread, Batch batch, int experts) {
    Team team = parts.team();
    for (int item = team.take(thread, 3 * experts);
        item >= 0;
        item = team.take(thread, 3 * experts)) {
      int expert = wave[item / 3];
      if (item % 3 == 0) encode(expert, true);
      if (entries[expert].isFilled()) continue;
      parts.deadline().check(batch);
      space.cache().fill(thread, entries[expert], item % 3);
    }
    team.barrier();
    for (int i = 0; thread == 0 && i < experts; i++) entries[wave[i]].markFilled();
    project(thread, batch, experts, true);
    for (int item = team.take(thread, experts); item >= 0; item = team.take(thread, experts))
      encode(wave[item], false);
    team.barrier();
    project(thread, batch, experts, false);
  }

  private void encode(int expert, boolean inward) {
    Tensor matrix =
        inward ? entries[expert].expert.gate().weight() : entries[expert].expert.down().weight();
    int first = routes.firstPair(expert);
    int tokens = routes.tokens(expert);
    for (int i = 0; i < tokens; i++) {
      long row =
          inward
              ? space.normed() + routes.row(first + i) * hiddenBytes
              : space.inner() + (first + i) * innerBytes;
      parts
          .kernels()
          .encode(
              encoding(matrix),
              row,
              matrix.columns(),
              space.encoded() + first * encodedBytes,
              i,
              tokens);
    }
  }

  private void project(int thread, Batch batch, int experts, boolean inward) {
    Team team = parts.team();
    int panels = Math.ceilDiv(inward ? mixture.inner() : hidden, Panels.ROWS);
    long rowBytes = inward ? innerBytes : hiddenBytes;
    for (int item = team.take(thread, experts * panels);
        item >= 0;
        item = team.take(thread, experts * panels)) {
      int expert = wave[item / panels];
      int panel = item % panels;
      if (panel == 0) parts.deadline().check(batch);
      Mixture.Expert own = entries[expert].expert;
      long products =
          inward
              ? multiply(thread, expert, own.gate().weight(), 0, panel)
              : multiply(thread, expert, own.down().weight(), 2, panel);
      long factors = inward ? multiply(thread, expert, own.up().weight(), 1, panel) : 0;
      if (inward && (biases[expert][1] != 0 || mixture.upActivation() != Activation.IDENTITY))
        parts
            .kernels()
            .finish(
                factors,
                0,
                bias(expert, 1, panel),
                factor,
                factors,
                Panels.ROWS,
                routes.tokens(expert));
      long out =
          (inward ? space.inner() : space.results())
              + routes.firstPair(expert) * rowBytes
              + 4L * Panels.ROWS * panel;
      parts
          .kernels()
          .finish(
              products,
              factors,
              bias(expert, inward ? 0 : 2, panel),
              inward ? gated : plain,
              out,
              (int) (rowBytes / 4),
              routes.tokens(expert));
    }
    team.barrier();
  }

  private long bias(int expert, int which, int panel) {
    return biases[expert][which] == 0 ? 0 : biases[expert][which] + 4L * Panels.ROWS * panel;
  }

  private long multiply(int thread, int expert, Tensor matrix, int which, int panel) {
    long products = parts.workspace().sums(thread, which % 2);
    parts
        .kernels()
        .multiply(
            matrix.format(),
            entries[expert].matrix(which) + panel * Panels.panelBytes(matrix),
            matrix.columns(),
            space.encoded() + routes.firstPair(expert) * encodedBytes,
            routes.tokens(expert),
            products);
    return products;
  }

  private void addResults(int row, float[] sum, float[] term) {
    if (accumulates) Allocations.read(stream + row * hiddenBytes, sum);
    else Arrays.fill(sum, 0);
    for (int rank = 0; rank < mixture.used(); rank++) {
      Allocations.read(space.results() + routes.pair(row, rank) * hiddenBytes, term);
      float weight = routes.weight(row, rank);
      for (int i = 0; i < sum.length; i++) sum[i] += weight * term[i];
    }
    Allocations.write(sum, output + row * hiddenBytes);
  }

  private Encoding encoding(Tensor matrix) {
    return parts.kernels().encoding(matrix.format());
  }
}
