package dev.adder.quantise;

import dev.adder.Status;
import dev.adder.model.Config;
import dev.adder.model.GgufNames;
import dev.adder.tensor.Tensor;
import dev.adder.tensor.WeightFormat;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.stream.Stream;

/**
 * A type of weights as users name it: one format, or llama.cpp's choice of a format for each
 * tensor.
 */
public enum Mix {
  F32(0),
  F16(1),
  BF16(32),
  Q8_0(7),
  Q6_K(18),
  Q5_K_M(17),
  Q4_K_M(15),
  Q4_0(2),
  IQ4_XS(30),
  Q3_K_M(12),
  Q3_K_S(11),
  Q2_K(10),
  IQ3_S(26),
  IQ3_XXS(23),
  IQ2_M(29),
  IQ2_S(28),
  IQ2_XS(20),
  IQ2_XXS(19),
  FP8(-1),
  W8_G32(-1),
  Q6_G64(-1),
  Q5_G64(-1),
  Q4_G64(-1);

  private final int ggufFileType;

  Mix(int ggufFileType) {
    this.ggufFileType = ggufFileType;
  }

  public static Mix named(String name) {
    String wanted =
        name.strip().toUpperCase(Locale.ROOT).replace("FP32", "F32").replace("FP16", "F16");
    return Stream.of(values())
        .filter(mix -> mix.name().equals(wanted))
        .findAny()
        .orElseThrow(
            () ->
                Status.INVALID_ARGUMENT.error(
                    "Weights cannot be rounded to '%s'. Use auto, or one of %s.",
                    name, Arrays.toString(values())));
  }

  /** Returns GGUF's number for the type, or -1 if GGUF lacks it. */
  int ggufFileType() {
    return ggufFileType;
  }

  private WeightFormat body() {
    return switch (this) {
      case IQ2_M -> WeightFormat.IQ2_S;
      case IQ2_S -> WeightFormat.IQ2_XS;
      default -> WeightFormat.valueOf(name().replaceFirst("_K_[MS]$", "_K"));
    };
  }

  /** Returns the format of each tensor that the type decides. */
  public Map<String, WeightFormat> formats(SourceModel model) {
    var formats = new HashMap<String, WeightFormat>();
    for (Tensor tensor : model.tensors()) {
      if (this == F32 || model.rounds(tensor))
        formats.put(tensor.name(), fitted(wanted(model, tensor), tensor));
    }
    return formats;
  }

  /** Returns the format of a draft head's tensor. Uncalibrated, it needs at least four bits. */
  WeightFormat ofDraftHead(SourceModel model, Tensor tensor) {
    if (this != F32 && !model.rounds(tensor)) return tensor.format();
    boolean isCoarse = 8 * body().blockBytes() < 4 * body().blockWeights();
    return fitted(isCoarse ? WeightFormat.Q4_K : body(), tensor);
  }

  private WeightFormat wanted(SourceModel model, Tensor tensor) {
    String role = GgufNames.role(tensor.name());
    if (!body().isQuantised() || this == Q8_0) return body();
    // A head loses twice as much to floats as to integers.
    if (this == FP8 && model.isHead(tensor)) return WeightFormat.W8_G32;
    // A token reads one row of an embedding that is not the head, so more bits there cost no speed.
    if (ggufFileType < 0)
      return role.equals("token_embd") && !model.isHead(tensor) ? WeightFormat.W8_G32 : body();
    if (body().hasCodebook()) return amongCodebooks(model, tensor, role);
    if (model.isHead(tensor)) return WeightFormat.Q6_K;
    if (this == IQ4_XS && role.equals("attn_v") && sharesValuesWidely(model))
      return WeightFormat.Q5_K;
    if ((this == Q3_K_M || this == Q2_K) && role.matches("attn_(v|output)|ffn_down.*"))
      return this == Q3_K_M ? WeightFormat.Q4_K : WeightFormat.Q3_K;
    if (this != Q4_K_M && this != Q5_K_M) return body();
    int layer = GgufNames.layer(tensor.name());
    int layers = new Config(model.checkpoint()).layers();
    boolean favoured =
        layer < layers / 8 || layer >= 7 * layers / 8 || (layer - layers / 8) % 3 == 2;
    if (favoured && List.of("attn_v", "attn_qkv", "ffn_down", "ffn_down_exps").contains(role))
      return WeightFormat.Q6_K;
    return body();
  }

  private WeightFormat amongCodebooks(SourceModel model, Tensor tensor, String role) {
    if (model.isHead(tensor)) return this == IQ3_S ? WeightFormat.Q6_K : WeightFormat.Q5_K;
    if (role.equals("attn_v") && sharesValuesWidely(model)) return WeightFormat.Q4_K;
    if (this == IQ3_S) return body();
    boolean smallest = this == IQ2_XS || this == IQ2_XXS;
    WeightFormat finer = smallest ? WeightFormat.Q2_K : WeightFormat.IQ3_S;
    if (role.equals("token_embd") || role.equals("attn_output") && !smallest) return finer;
    if (this == IQ3_XXS) return role.matches("attn_[qk]") ? WeightFormat.IQ2_S : body();
    boolean early = GgufNames.layer(tensor.name()) < new Config(model.checkpoint()).layers() / 8;
    return role.matches("attn_(qk)?v") || role.startsWith("ffn_down") && early ? finer : body();
  }

  private static boolean sharesValuesWidely(SourceModel model) {
    return model.program().attentions().getFirst().heads().group() >= 4;
  }

  // Rows that do not divide into a format's blocks take a finer format with smaller blocks.
  private static WeightFormat fitted(WeightFormat format, Tensor tensor) {
    if (tensor.columns() % format.blockWeights() == 0) return format;
    if (tensor.columns() % 32 != 0) return tensor.format();
    if (format.hasCodebook()) return WeightFormat.IQ4_NL;
    return switch (format) {
      case Q4_K, Q5_G64 -> WeightFormat.Q5_0;
      case Q5_K -> WeightFormat.Q5_1;
      case IQ4_XS, Q3_K, Q2_K -> WeightFormat.IQ4_NL;
      case Q4_G64 -> WeightFormat.Q4_0;
      default -> WeightFormat.Q8_0;
    };
  }
}
