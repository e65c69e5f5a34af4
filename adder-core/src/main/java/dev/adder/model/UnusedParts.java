package dev.adder.model;

import dev.adder.AdderException;
import dev.adder.Status;
import dev.adder.format.Checkpoint;
import dev.adder.io.Metadata;
import dev.adder.program.Program;
import java.util.List;
import java.util.Set;
import java.util.regex.Pattern;

/**
 * Refuses a checkpoint whose result depends on something that its program leaves out. Pretraining
 * heads, poolers, towers and draft heads are no part of that result.
 */
final class UnusedParts {
  private static final Pattern TASK_HEAD =
      Pattern.compile(
          "((model\\.)?(classifier|pre_classifier|score|qa_outputs|v_head|reward_head)\\..*|(cls|cls\\.output|dense_[23])\\.weight)");
  private static final Pattern TASK =
      Pattern.compile(".*(Classification|QuestionAnswering|MultipleChoice|RewardModel)");
  private static final List<String> MODULES = List.of("Transformer", "Pooling", "Normalize");

  private UnusedParts() {}

  /** Takes the names of the stored tensors that the program is made from. */
  static void refuse(Checkpoint checkpoint, Config config, Program program, Set<String> read) {
    for (String name : checkpoint.tensors().keySet()) {
      if (read.contains(name)) continue;
      if (TASK_HEAD.matcher(name).matches()) throw classifier(checkpoint, name);
      if (name.endsWith(".bias") && read.contains(name.substring(0, name.length() - 4) + "weight"))
        throw config.unsupported("the bias " + name);
    }
    for (Object name : checkpoint.metadata().list("architectures")) {
      if (TASK.matcher(String.valueOf(name)).matches())
        throw classifier(checkpoint, String.valueOf(name));
    }
    refuseModules(checkpoint, program.isCausal());
    Metadata keys = config.keys();
    if (program.isCausal()
        && (keys.integer("pooling_type", -1, 99, 0) > 0
            || !keys.flag("attention.causal", true)
            || Boolean.TRUE.equals(keys.get("use_bidirectional_attention"))))
      throw decoderEmbeds(checkpoint);
    if (!program.isCausal() && keys.flag("is_decoder", false))
      throw config.unsupported("BERT as a decoder");
  }

  private static void refuseModules(Checkpoint checkpoint, boolean writesText) {
    for (Metadata module : checkpoint.sidecars().objects("modules.json")) {
      String type = module.text("type").replaceFirst(".*\\.", "");
      if (!MODULES.contains(type))
        throw Status.UNSUPPORTED.error(
            "%s lists the module %s in modules.json, which Adder does not run, so its vectors would"
                + " be wrong. Use another embedding model.",
            checkpoint.path(), type);
      if (type.equals("Pooling") && writesText) throw decoderEmbeds(checkpoint);
      if (type.equals("Pooling")
          && !(module.text("path").equals("1_Pooling")
              && checkpoint.sidecars().has("1_Pooling/config.json")))
        throw Status.UNSUPPORTED.error(
            "%s lists a Pooling module, but not in 1_Pooling/config.json. Download the whole model"
                + " again, or use another.",
            checkpoint.path());
    }
  }

  private static AdderException classifier(Checkpoint checkpoint, String sign) {
    return Status.UNSUPPORTED.error(
        "%s is a classifier or a reranker (%s), whose head Adder does not run. Use an embedding"
            + " model, or one that writes text.",
        checkpoint.path(), sign);
  }

  private static AdderException decoderEmbeds(Checkpoint checkpoint) {
    return Status.UNSUPPORTED.error(
        "%s is an embedding model made from a language model, which Adder does not run. Use a BERT"
            + " or RoBERTa encoder.",
        checkpoint.path());
  }
}
