package dev.adder.backend.cpu;

import static java.util.Objects.requireNonNull;

import dev.adder.backend.Batch;
import dev.adder.program.Activation;
import dev.adder.program.DeltaRule;
import dev.adder.program.Norm;
import dev.adder.program.Program;
import dev.adder.program.Step;

/**
 * Shares out the value heads. A thread takes one through every row, while its state is in the
 * cache.
 */
final class DeltaPhase implements Phase {
  private final DeltaRule rule;
  private final CpuRunner.Parts parts;
  private final long stateOffset;
  private final float[] rates;
  private final float[] biases;
  private final long skips;
  private final BoundNorm queryNorm;
  private final BoundNorm keyNorm;
  private final BoundNorm outputNorm;
  private final BoundRows heads;
  private final BoundRows strengths;
  private final BoundRows decays;
  private final BoundRows gates;
  private final BoundRows output;

  DeltaPhase(Step.Delta step, Program program, CpuRunner.Parts parts) {
    this.parts = parts;
    rule = step.rule();
    stateOffset = 4 * program.stateOffset(step);
    rates = rule.rates().values();
    biases = rule.biases().values();
    skips = parts.memory().vector(rule.skips());
    // A unit length is an RMS norm times the inverse root of the size; queries take that twice.
    Norm plain = Norm.unweighted(rule.size(), DeltaRule.EPSILON / rule.size());
    queryNorm = bind(plain.times(1f / rule.size()), parts);
    keyNorm = bind(plain.times((float) (1 / Math.sqrt(rule.size()))), parts);
    outputNorm = bind(rule.norm(), parts);
    heads = BoundRows.of(step.heads(), parts.workspace());
    strengths = BoundRows.of(step.strengths(), parts.workspace());
    decays = BoundRows.of(step.decays(), parts.workspace());
    gates = BoundRows.of(step.gates(), parts.workspace());
    output = BoundRows.of(step.output(), parts.workspace());
  }

  private static BoundNorm bind(Norm norm, CpuRunner.Parts parts) {
    return requireNonNull(BoundNorm.of(norm, parts.kernels(), parts.memory()));
  }

  @Override
  public void run(int thread, Batch batch, int rows) {
    Positions positions = parts.positions();
    for (int head = parts.team().take(thread, rule.values());
        head >= 0;
        head = parts.team().take(thread, rule.values())) {
      parts.deadline().check(batch);
      long offset = stateOffset + 4L * head * rule.size() * rule.valueSize();
      long earlier = 0;
      for (int row = 0, end = 0, kept = -1; row < rows; row++) {
        if (row == end) earlier = positions.stateBefore(row, offset);
        end = positions.sequenceEnd(row);
        if (row > kept) kept = positions.nextKept(row);
        if (rule.isMamba()) advanceMamba(head, row, earlier, positions.stateAfter(kept, offset));
        else advance(thread, head, row, earlier, positions.stateAfter(kept, offset));
        earlier = positions.stateAfter(kept, offset);
      }
    }
  }

  private void advanceMamba(int head, int row, long earlier, long state) {
    int width = rule.valueSize();
    long query = heads.at(row, rule.keyHead(head) * rule.size());
    long value = heads.at(row, rule.valueStart(head));
    long out = output.at(row, head * width);
    double time = DeltaRule.softplus(PlainKernels.get(decays.at(row, 0), head) + biases[head]);
    parts
        .kernels()
        .scan(
            earlier,
            state,
            rule.size(),
            width,
            query,
            query + 4L * rule.keys() * rule.size(),
            value,
            new Kernels.Scan(
                (float) StrictMath.exp(rates[head] * time),
                (float) time,
                PlainKernels.get(skips, head)),
            out);
    parts.kernels().elementwise(gates.at(row, head * width), 1, out, width, false, 1);
  }

  private void advance(int thread, int head, int row, long earlier, long state) {
    int size = rule.size();
    long query = parts.workspace().row(thread);
    long key = query + 4L * size;
    long out = output.at(row, head * size);
    queryNorm.apply(heads.at(row, rule.keyHead(head) * size), query);
    keyNorm.apply(heads.at(row, (rule.keys() + rule.keyHead(head)) * size), key);
    parts
        .kernels()
        .deltaRule(
            earlier,
            state,
            size,
            query,
            key,
            heads.at(row, (2 * rule.keys() + head) * size),
            DeltaRule.decay(rates[head], PlainKernels.get(decays.at(row, 0), head) + biases[head]),
            Activation.SIGMOID.apply(PlainKernels.get(strengths.at(row, 0), head)),
            out);
    outputNorm.apply(out, out);
    parts.kernels().elementwise(gates.at(row, head * size), 1, out, size, false, 1);
  }
}
