package dev.adder.cuda;

import dev.adder.backend.Batch;
import dev.adder.program.Norm;
import dev.adder.program.Step;

/** Attention for a batch that runs step by step. */
sealed interface StepAttention permits PagedAttention, BothWaysAttention {
  /** Tells the device where the batch's sequences lie, before its first step. */
  void prepare(Batch batch);

  void run(Step.Attention step, Batch batch);

  /** Returns the kernels' structure Attending. */
  static long[] describe(TokenStepper owner, Step.Attention step, Batch batch) {
    long arena = owner.parts.arena();
    Layout layout = owner.layout;
    Norm queryNorm = step.queryNorm();
    return Abi.ATTENDING
        .create()
        .set("queries", owner.address(step.queries(), 0))
        .set("keys", owner.address(step.keys(), 0))
        .set("values", owner.address(step.values(), 0))
        .set("outputs", owner.address(step.output(), 0))
        .set("tables", owner.tables)
        .set("rows", owner.list(batch))
        .set("places", owner.pictures.places())
        .set("frequencies", step.rotary() == null ? 0 : arena + layout.frequencies(step.rotary()))
        .set("query_norm", arena + layout.normWeight(queryNorm))
        .set("key_norm", arena + layout.normWeight(step.keyNorm()))
        .set("value_norm", arena + layout.normWeight(step.valueNorm()))
        .set("sinks", owner.vector(step.sinks()))
        .set("biases", owner.vector(step.distanceBias()))
        .set("slot", layout.slot(step))
        .set("window", step.heads().window())
        .set("reach", step.biasReach())
        .setFloat("epsilon", queryNorm == null ? 0 : queryNorm.epsilon())
        .setFloat("scale", step.heads().scale())
        .longs();
  }
}
