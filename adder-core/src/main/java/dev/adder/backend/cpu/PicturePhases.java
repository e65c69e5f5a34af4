package dev.adder.backend.cpu;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;

import dev.adder.program.Activation;
import dev.adder.program.Projection;
import dev.adder.program.Step;
import dev.adder.tensor.Tensor;
import java.lang.foreign.MemorySegment;

/** The steps that only pictures need. Both share out the rows. */
record PicturePhases(CpuRunner.Parts parts) {
  Phase inject(Step.Inject step) {
    BoundRows output = BoundRows.of(step.output(), parts.workspace());
    int width = step.output().width();
    return (thread, batch, rows) -> {
      for (int row = thread; batch.hasPictures() && row < rows; row += parts.team().size()) {
        float[] given = batch.pictureValues(row);
        if (given == null) continue;
        long to = step.adds() ? parts.workspace().row(thread) : output.at(row, 0);
        MemorySegment.copy(given, step.from(), Allocations.ALL, JAVA_FLOAT, to, width);
        if (step.adds()) parts.kernels().elementwise(to, 1, output.at(row, 0), width, true, 1);
      }
    };
  }

  Phase clamp(Step.Clamp step) {
    BoundRows input = BoundRows.of(step.input(), parts.workspace());
    BoundRows output = BoundRows.of(step.output(), parts.workspace());
    Team team = parts.team();
    float[][] own = new float[team.size()][step.input().width()];
    // The kernel that ends a product has the fast activations.
    var activating =
        new Step.Product(
            new Projection(Tensor.filled(1, 1), null),
            step.activation(),
            1,
            null,
            false,
            step.output());
    return (thread, _, rows) -> {
      float[] values = own[thread];
      for (int row = team.shareStart(thread, rows);
          row < team.shareStart(thread + 1, rows);
          row++) {
        Allocations.read(input.at(row, 0), values);
        for (int i = 0; i < values.length; i++)
          values[i] = Math.min(Math.max(values[i], step.low()), step.high());
        Allocations.write(values, output.at(row, 0));
        for (int at = 0;
            step.activation() != Activation.IDENTITY && at < values.length;
            at += Panels.ROWS)
          parts
              .kernels()
              .finish(output.at(row, at), 0, 0, activating, output.at(row, at), Panels.ROWS, 1);
      }
    };
  }
}
