package dev.adder.model;

import dev.adder.AdderException;
import dev.adder.Status;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Every family that Adder runs. */
final class Families {
  private static final List<Family> ALL =
      Stream.of(
              Llama.FAMILIES,
              Nanbeige.FAMILIES,
              Phi3.FAMILIES,
              Gemma.FAMILIES,
              Lfm2.FAMILIES,
              Qwen35.FAMILIES,
              GptOss.FAMILIES,
              Granite.FAMILIES,
              NemotronH.FAMILIES,
              DeepSeek.FAMILIES,
              Glm4.FAMILIES,
              MiniMax.FAMILIES,
              Olmo.FAMILIES,
              Cohere.FAMILIES,
              StarCoder.FAMILIES,
              Gpt2.FAMILIES,
              Bert.FAMILIES,
              MpNet.FAMILIES,
              NomicBert.FAMILIES,
              ModernBert.FAMILIES,
              Whisper.FAMILIES)
          .flatMap(List::stream)
          .toList();

  static final Map<String, String> TENSORS =
      ALL.stream()
          .flatMap(family -> family.tensors().entrySet().stream())
          .collect(Collectors.toMap(Map.Entry::getKey, Map.Entry::getValue, (first, _) -> first));

  private Families() {}

  static Optional<Family> named(String name) {
    return ALL.stream().filter(family -> family.names().contains(name)).findFirst();
  }

  static AdderException unknown(String source, String name) {
    return Status.UNSUPPORTED.error(
        "%s has the architecture '%s', which Adder does not run. Use one of: %s.",
        source,
        name,
        ALL.stream().map(family -> family.names().getFirst()).collect(Collectors.joining(", ")));
  }
}
