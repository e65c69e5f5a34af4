package dev.adder.quantise;

import dev.adder.Status;
import dev.adder.format.Checkpoint;
import dev.adder.format.FileLayout;
import dev.adder.format.GgufHeader;
import dev.adder.format.GgufLayout;
import dev.adder.format.Sidecars;
import dev.adder.io.Metadata;
import dev.adder.model.Architecture;
import dev.adder.model.GgufDialect;
import dev.adder.tensor.Tensor;
import dev.adder.tensor.WeightFormat;
import dev.adder.text.GgufVocabulary;
import dev.adder.text.TextFiles;
import dev.adder.text.TextProfile;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** GGUF as llama.cpp loads it. */
final class GgufContainer implements Container {
  private static final Pattern REWRITTEN =
      Pattern.compile("split\\..*|quantize\\..*|adder\\..*|general\\.(alignment|file_type)");
  private static final Pattern OF_TEXT = Pattern.compile("tokenizer\\..*|general\\.sampling\\..*");

  @Override
  public Mix usual() {
    return Mix.Q4_K_M;
  }

  @Override
  public List<WeightFormat> ladder() {
    return List.of(
        WeightFormat.IQ2_XXS,
        WeightFormat.IQ2_XS,
        WeightFormat.IQ2_S,
        WeightFormat.Q2_K,
        WeightFormat.IQ3_XXS,
        WeightFormat.Q3_K,
        WeightFormat.IQ3_S,
        WeightFormat.IQ4_XS,
        WeightFormat.IQ4_NL,
        WeightFormat.Q4_K,
        WeightFormat.Q5_0,
        WeightFormat.Q5_K,
        WeightFormat.Q6_K,
        WeightFormat.Q8_0);
  }

  @Override
  public void check(Mix mix) {
    if (mix.ggufFileType() < 0)
      throw Status.INVALID_ARGUMENT.error(
          "GGUF has no type %s. Write a .safetensors file, or use one of %s.",
          mix, Stream.of(Mix.values()).filter(other -> other.ggufFileType() >= 0).toList());
  }

  @Override
  public SourceModel translate(Checkpoint source) {
    var model = new SourceModel(source);
    return source.hasGgufNames()
        ? model
        : new SourceModel(
            GgufDialect.of(
                model.withDraftHead(model.checkpoint(), tensor -> tensor), new GgufHeader()));
  }

  @Override
  public WeightFormat stored(Tensor tensor, WeightFormat wanted) {
    if (!SourceModel.isRoundable(tensor)) return WeightFormat.F32;
    if (!GgufLayout.holds(wanted))
      throw Status.INVALID_ARGUMENT.error(
          "GGUF has no type %s, which %s has. Name another with --weights; F32 loses nothing.",
          wanted, tensor.name());
    return wanted;
  }

  @Override
  public FileLayout layout(
      Checkpoint model, TextFiles text, @Nullable Mix mix, boolean hasQuality) {
    var header =
        new GgufHeader()
            .copy(
                model.sidecars(),
                Sidecars.GGUF_HEADER,
                key -> !REWRITTEN.matcher(key).matches() && !OF_TEXT.matcher(key).matches());
    header
        .put("general.quantization_version", 2)
        .put("general.file_type", (mix == null ? commonest(model) : mix).ggufFileType());
    if (!text.hasTokenizer()) header.put("tokenizer.ggml.model", "none");
    else if (text.isGguf()) header.copy(text.files(), text.tokenizer(), OF_TEXT.asMatchPredicate());
    else
      GgufVocabulary.write(
          TextProfile.of(text),
          Architecture.programOf(model, matrix -> matrix).embeddedTokens(),
          header);
    Tensor types = model.tensors().get("token_types.weight");
    if (types != null) header.put("tokenizer.ggml.token_type_count", types.rows());
    Metadata keys = model.metadata().under(model.metadata().text("general.architecture") + ".");
    return new GgufLayout(
        header, List.copyOf(model.tensors().values()), tensor -> stacked(tensor, keys), hasQuality);
  }

  private static int stacked(Tensor tensor, Metadata keys) {
    if (tensor.name().endsWith("_exps.weight"))
      return keys.integer("expert_count", 1, tensor.rows());
    return tensor.name().matches(".*attn_[kv]_b\\.weight")
        ? keys.integer("attention.head_count", 1, tensor.rows())
        : 1;
  }

  private Mix commonest(Checkpoint model) {
    Map<WeightFormat, Long> weights =
        model.tensors().values().stream()
            .collect(
                Collectors.groupingBy(
                    Tensor::format, TreeMap::new, Collectors.summingLong(Tensor::weights)));
    String name = Collections.max(weights.entrySet(), Map.Entry.comparingByValue()).getKey().name();
    return Stream.of(Mix.values())
        .filter(mix -> mix.name().startsWith(name))
        .findFirst()
        .orElse(usual());
  }
}
