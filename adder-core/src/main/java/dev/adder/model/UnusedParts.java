package dev.adder.model;

import dev.adder.AdderException;
import dev.adder.Status;
import dev.adder.format.Checkpoint;
import dev.adder.format.SentenceModule;
import dev.adder.io.Metadata;
import dev.adder.program.Program;
import dev.adder.program.Readout;
import java.util.Set;
import java.util.regex.Pattern;

/**
 * Refuses a checkpoint whose result depends on something that its program leaves out. Pretraining
 * heads, poolers, towers and draft heads are no part of that result.
 */
final class UnusedParts {
  private static final Pattern TASK_HEAD =
      Pattern.compile(
          "((model\\.)?(classifier|pre_classifier|score|qa_outputs|v_head|reward_head)\\..*|(cls\\.output|dense_[23])\\.weight)");
  private static final Pattern TASK =
      Pattern.compile(".*(Classification|QuestionAnswering|MultipleChoice|RewardModel)");

  private UnusedParts() {}

  /** Takes the names of the stored tensors that the program is made from. */
  static void refuse(Checkpoint checkpoint, Config config, Program program, Set<String> read) {
    for (String name : checkpoint.tensors().keySet()) {
      if (read.contains(name)) continue;
      if (TASK_HEAD.matcher(name).matches()) throw classifier(checkpoint, name);
      if (name.endsWith(".bias") && read.contains(name.substring(0, name.length() - 4) + "weight"))
        throw config.unsupported("the bias " + name);
    }
    boolean scores = program.readout().filter(Readout::scores).isPresent();
    for (Object listed : checkpoint.metadata().list("architectures")) {
      String name = String.valueOf(listed);
      if (TASK.matcher(name).matches() && !(scores && name.endsWith("SequenceClassification")))
        throw classifier(checkpoint, name);
    }
    Metadata keys = config.keys();
    if (program.isCausal()
        && (!keys.flag(config.key("attention.causal", "is_causal"), true)
            || Boolean.TRUE.equals(keys.get("use_bidirectional_attention"))))
      throw config.unsupported("attention in both directions");
    if (program.givesLogits()
        && (keys.integer("pooling_type", -1, 99, 0) > 0
            || !SentenceModule.in(checkpoint.sidecars()).isEmpty()))
      throw Status.UNSUPPORTED.error(
          "%s is an embedding model or a reranker made from %s, which Adder runs only to write"
              + " text. Use one that the manual lists.",
          checkpoint.path(), config.architecture());
    if (!program.isCausal() && keys.flag("is_decoder", false))
      throw config.unsupported("BERT as a decoder");
  }

  private static AdderException classifier(Checkpoint checkpoint, String sign) {
    return Status.UNSUPPORTED.error(
        "%s is a classifier (%s), whose head Adder does not run. Use an embedding model, a"
            + " reranker, or one that writes text.",
        checkpoint.path(), sign);
  }
}
