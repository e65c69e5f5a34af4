package dev.adder.cuda;

import static java.util.Objects.requireNonNull;

import dev.adder.backend.Batch;
import dev.adder.backend.Struct;
import dev.adder.program.Buffer;
import dev.adder.program.Norm;
import dev.adder.program.Step;
import java.util.HashMap;

/** Attention for a batch that runs step by step. */
sealed interface StepAttention permits PagedAttention, BothWaysAttention {
  /** Tells the device where the batch's sequences lie, before its first step. */
  void prepare(Batch batch);

  void run(Step.Attention step, Batch batch);

  /** Returns the kernels' structure Attending. */
  static Struct.Value describe(TokenStepper owner, Step.Attention step, Batch batch) {
    long arena = owner.parts.arena();
    Layout layout = owner.layout;
    Norm queryNorm = step.queryNorm();
    var found = new HashMap<Buffer, Long>();
    for (Buffer input : step.reads()) {
      int which = found.size();
      found.computeIfAbsent(input, _ -> owner.attended(input, which, batch.rows()));
    }
    return Abi.ATTENDING
        .create()
        .set("queries", requireNonNull(found.get(step.queries())))
        .set("keys", requireNonNull(found.get(step.keys())))
        .set("values", requireNonNull(found.get(step.values())))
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
        .setFloat("scale", step.heads().scale());
  }
}
