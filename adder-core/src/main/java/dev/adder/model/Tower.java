package dev.adder.model;

import dev.adder.Status;
import dev.adder.format.Checkpoint;
import dev.adder.picture.Patches;
import dev.adder.picture.Tiling;
import dev.adder.program.Injection;
import dev.adder.program.Program;
import java.util.List;
import java.util.Objects;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * What turns a picture into the rows that a language model takes in place of tokens.
 *
 * @param embedder takes each patch's position and its pixels
 * @param encoder takes a view's embedded patches, and gives one buffer for each part of the result;
 *     a few models have none
 * @param averages whether a token's patches are averaged, rather than laid side by side
 * @param projector takes those tokens' parts, and gives as many
 */
public record Tower(
    Markers markers,
    Tiling tiling,
    Patches patches,
    PatchPositions positions,
    Program embedder,
    @Nullable Program encoder,
    boolean averages,
    Program projector,
    Injection injection) {
  /** The most patches in a view, which for Qwen are 16 million pixels. */
  static final int MOST_PATCHES = 1 << 16;

  /**
   * The control tokens of pictures.
   *
   * @param placeholder what a template writes for a picture, and the tiling replaces
   * @param written the same, with whatever the template puts around it
   * @param pad what stands for each of a view's tokens
   */
  public record Markers(String placeholder, String written, String pad) {
    static Markers of(String all) {
      return new Markers(all, all, all);
    }
  }

  /**
   * Reads the tower in a model's own checkpoint or in another, and makes a picture at most about
   * some tokens.
   */
  public static Tower of(Checkpoint source, Config text, int mostTokens) {
    var weights = new TowerWeights(source, text, mostTokens);
    if (!suits(source, text))
      throw Status.UNSUPPORTED.error(
          "%s is not a vision tower of this model that Adder runs. Name the model's own mmproj"
              + " file, of SmolVLM, Qwen3-VL, Qwen3.5, Gemma 3, Gemma 4 or LFM2-VL.",
          source.path());
    return switch (TowerWeights.kindOf(source)) {
      case "idefics3", "smolvlm" -> SmolVlm.tower(weights);
      case "gemma3" -> GemmaTowers.third(weights);
      case "gemma4", "gemma4v" -> GemmaTowers.fourth(weights);
      case "gemma4_unified", "gemma4uv" -> GemmaTowers.unified(weights);
      case "lfm2", "lfm2_vl" -> Lfm2Vl.tower(weights);
      default -> Qwen3Vl.tower(weights);
    };
  }

  /** Says whether a checkpoint is said to have a tower for such a model. */
  public static boolean suits(Checkpoint source, Config text) {
    String families =
        switch (TowerWeights.kindOf(source)) {
          case "idefics3", "smolvlm" -> "llama|idefics3|smolvlm";
          case "gemma3" -> "gemma3";
          case "gemma4", "gemma4v", "gemma4_unified", "gemma4uv" -> "gemma4.*";
          case "lfm2", "lfm2_vl" -> "lfm2.*";
          case "qwen3vl_merger", "qwen3_vl", "qwen3_vl_moe", "qwen3_5", "qwen3_5_moe" ->
              "qwen3_?(vl|5).*";
          default -> "";
        };
    return text.architecture().matches(families)
        && source
                .metadata()
                .integer("clip.vision.projection_dim", 0, Config.MAX_WIDTH, text.hidden())
            == text.hidden();
  }

  public List<Program> programs() {
    return Stream.of(embedder, encoder, projector).filter(Objects::nonNull).toList();
  }
}
