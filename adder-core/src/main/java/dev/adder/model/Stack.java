package dev.adder.model;

import dev.adder.program.Program;
import dev.adder.program.ProgramBuilder;
import dev.adder.program.ProgramBuilder.Residual;

/** An architecture whose layers can be written one at a time, as a draft head needs one more. */
interface Stack extends Architecture {
  /** Writes the layer with some number. */
  interface Layers {
    Residual apply(Residual x, int layer);
  }

  Layers layers(ProgramBuilder program, Config config, Weights weights);

  @Override
  default Program describe(Config config, Weights weights) {
    var program = Program.builder();
    var embedding = weights.embedding();
    Layers layers = layers(program, config, weights);
    var x = program.embed(embedding, null, 1);
    for (int layer = 0; layer < config.ownLayers(); layer++) x = layers.apply(x, layer);
    return program.logits(
        x.norm(weights.finalNorm()), weights.head(embedding), 1, config.maxPositions());
  }
}
