package dev.adder.format;

import dev.adder.io.Metadata;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;

/**
 * One of the stages that a sentence-transformers folder lists, with its files in a folder of its
 * own.
 */
public record SentenceModule(String type, String folder) {
  public static final String LIST = "modules.json";
  public static final String TRANSFORMER = "Transformer";
  public static final String POOLING = "Pooling";

  /** The files that say how texts are prepared. */
  public static final List<String> SETTINGS =
      List.of("sentence_bert_config.json", "config_sentence_transformers.json");

  /** Lists a model's modules after its transformer, in order. */
  public static List<SentenceModule> in(Sidecars files) {
    var usual = new SentenceModule(POOLING, "1_Pooling");
    if (!files.has(LIST)) return files.has(usual.config()) ? List.of(usual) : List.of();
    var modules = new ArrayList<SentenceModule>();
    for (Metadata entry : files.objects(LIST)) {
      var module =
          new SentenceModule(entry.text("type").replaceFirst(".*\\.", ""), entry.text("path", ""));
      if (!module.folder.matches("[\\w-]{0,80}"))
        throw entry.wrong("path", "the name of a folder beside it");
      if (!module.type.equals(TRANSFORMER)) modules.add(module);
    }
    return modules;
  }

  /** Names the small files that a copy of the model needs. */
  public static List<String> filesIn(Sidecars files) {
    return Stream.of(
            Stream.of(LIST),
            SETTINGS.stream(),
            in(files).stream()
                .filter(module -> !module.folder.isEmpty())
                .map(SentenceModule::config))
        .flatMap(names -> names)
        .toList();
  }

  public String config() {
    return nameOf(Sidecars.CONFIG);
  }

  /** Returns the name of one of its files, or of one of its tensors in the checkpoint. */
  public String nameOf(String own) {
    return folder + "/" + own;
  }
}
