package dev.adder.model;

import static java.util.Objects.requireNonNull;

import dev.adder.io.Metadata;
import dev.adder.program.Rotary;
import dev.adder.tensor.Tensor;
import java.util.Arrays;
import java.util.List;
import java.util.function.IntToDoubleFunction;
import org.jspecify.annotations.Nullable;

/** Works out a model's rotary frequencies, with whatever scaling stretches its context. */
final class Rotaries {
  private Rotaries() {}

  static Metadata scaling(Config config) {
    Metadata keys = config.keys();
    if (!config.isGguf()) return keys.object(config.key("", "rope_scaling", "rope_parameters"));
    Metadata scaling = keys.under("rope.scaling.");
    // Older files have only this key, and GGUF asks that it be read for good.
    return scaling.has("factor") ? scaling : scaling.with("factor", keys.get("rope.scale_linear"));
  }

  static double theta(Config config) {
    return scaling(config)
        .positive(
            "rope_theta",
            config.keys().positive(config.key("rope.freq_base", "rope_theta"), 10_000));
  }

  static String type(Config config) {
    return scaling(config)
        .text("rope_type", scaling(config).text("type", config.isGguf() ? "linear" : "default"));
  }

  // GGUF has no key for LongRoPE, but only with it does Phi have a factor on its attention.
  static boolean isLong(Config config) {
    return config.has(Quirk.LONG_ROPE)
        && (config.isGguf()
            ? scaling(config).has("attn_factor")
            : List.of("longrope", "su", "yarn").contains(type(config)));
  }

  /** Returns the length that the model had before it was stretched. */
  static int trained(Config config) {
    String key = config.key("original_context_length", "original_max_position_embeddings");
    return scaling(config)
        .integer(key, 1, 1 << 24, config.keys().integer(key, 1, 1 << 24, config.statedPositions()));
  }

  private static double applyLongRope(float[] frequencies, Config config, Weights weights) {

    Metadata scaling = scaling(config);
    if (config.isGguf()) {
      // Both are read, so that a conversion keeps both.
      Tensor forLong = weights.stored().get("rope_factors_long.weight", 1, frequencies.length);
      Tensor forShort = weights.stored().get("rope_factors_short.weight", 1, frequencies.length);
      float[] by = (config.isStretched() ? forLong : forShort).values();
      for (int i = 0; i < by.length; i++) frequencies[i] /= by[i];
      return scaling.positive("attn_factor", 1);
    }
    float[] by = longFactors(config, config.isStretched() ? "long" : "short", frequencies.length);
    for (int i = 0; i < by.length; i++) frequencies[i] /= by[i];
    double factor =
        Math.max(
            1, scaling.positive("factor", (double) config.statedPositions() / trained(config)));
    return scaling.positive(
        "attention_factor",
        Math.sqrt(1 + StrictMath.log(factor) / StrictMath.log(Math.max(2, trained(config)))));
  }

  /** Returns LongRoPE's "long" or "short" divisors, from transformers' configuration. */
  static float[] longFactors(Config config, String which, int pairs) {
    List<Number> by = scaling(config).list(which + "_factor", Number.class);
    if (by.size() != pairs || by.stream().anyMatch(each -> !(each.floatValue() > 0)))
      throw scaling(config).wrong(which + "_factor", pairs + " numbers above zero");
    float[] factors = new float[pairs];
    for (int i = 0; i < pairs; i++) factors[i] = by.get(i).floatValue();
    return factors;
  }

  static float[] plain(double theta, int size) {
    float[] frequencies = new float[size / 2];
    for (int i = 0; i < frequencies.length; i++)
      frequencies[i] = 1 / (float) StrictMath.pow(theta, 2f * i / size);
    return frequencies;
  }

  /** Takes no weights for layers that the stored factors on frequencies do not apply to. */
  static Rotary of(Config config, @Nullable Weights weights) {
    Metadata scaling = scaling(config);
    double theta = theta(config);
    int head = config.headSize();
    double share =
        config.has(Quirk.PARTIAL_ROTARY)
            ? scaling.positive(
                "partial_rotary_factor", config.keys().positive("partial_rotary_factor", 1))
            : 1;
    int size =
        config
            .keys()
            .integer(
                config.has(Quirk.PARTIAL_ROTARY) && share == 1
                    ? config.key("rope.dimension_count", "rotary_dim")
                    : "rope.dimension_count",
                2,
                head,
                Math.clamp((long) (head * share), 2, head));
    float[] frequencies = plain(theta, size);
    double factor = scaling.number("factor", 1) <= 0 ? 1 : scaling.number("factor", 1);
    int trained =
        scaling.integer(
            config.key("original_context_length", "original_max_position_embeddings"),
            1,
            1 << 24,
            config.maxPositions());
    boolean isLong = isLong(config);
    double magnitude = isLong ? applyLongRope(frequencies, config, requireNonNull(weights)) : 1;
    String type = isLong ? "none" : type(config);
    switch (type) {
      // Dynamic scaling starts only past the model's length, where Adder's context ends.
      case "default", "none", "dynamic" -> {}

      case "linear" -> stretch(frequencies, factor, _ -> 1);
      case "proportional" -> {
        stretch(frequencies, factor, _ -> 1);
        Arrays.fill(
            frequencies,
            (int) (Math.min(1, scaling.positive("partial_rotary_factor", 1)) * frequencies.length),
            frequencies.length,
            0);
      }
      case "llama3" -> {
        double low = scaling.positive("low_freq_factor", 1);
        double high = scaling.positive("high_freq_factor", 4);
        stretch(
            frequencies,
            factor,
            i -> (high - trained * (double) frequencies[i] / (2 * Math.PI)) / (high - low));
      }
      case "yarn" -> {
        boolean whole =
            scaling.flag(
                config.key("yarn_truncate", "truncate"),
                !(config.isGguf() && config.has(Quirk.UNTRUNCATED_YARN)));
        double fast =
            pairTurning(
                scaling.positive(config.key("yarn_beta_fast", "beta_fast"), 32),
                trained,
                size,
                theta);
        double slow =
            pairTurning(
                scaling.positive(config.key("yarn_beta_slow", "beta_slow"), 1),
                trained,
                size,
                theta);
        double first = Math.max(whole ? Math.floor(fast) : fast, 0);
        double last = Math.min(whole ? Math.ceil(slow) : slow, size - 1);
        stretch(frequencies, factor, i -> (i - first) / Math.max(last - first, 0.001));
        magnitude = scaling.positive("attention_factor", yarnMagnitude(config, factor));
      }
      default -> throw config.unsupported("the RoPE scaling '" + type + "'");
    }
    if (config.isGguf() && !isLong) magnitude *= scaling.positive("attn_factor", 1);
    Tensor divisors = weights == null ? null : weights.rotaryDivisors(frequencies.length);
    float[] by = divisors == null ? new float[0] : divisors.values();
    for (int i = 0; i < by.length; i++) frequencies[i] /= by[i];

    return new Rotary(
        frequencies,
        config.has(Quirk.ROTATES_NEIGHBOURS) || config.isGguf() && config.interleavesInGguf(),
        (float) magnitude);
  }

  private static double yarnMagnitude(Config config, double factor) {
    Metadata scaling = scaling(config);
    double log = 0.1 * StrictMath.log(Math.max(factor, 1));
    double ofAll = scaling.number(config.key("yarn_log_multiplier", "mscale_all_dim"), 0);
    double own = scaling.number("mscale", config.isGguf() ? 1 : 0);
    return ofAll > 0 && own > 0 ? (1 + own * log) / (1 + ofAll * log) : 1 + log;
  }

  // Slows each pair by its share, from 0 to 1, of the whole factor.
  private static void stretch(float[] frequencies, double factor, IntToDoubleFunction share) {
    for (int i = 0; i < frequencies.length; i++) {
      double raw = share.applyAsDouble(i);
      double part = Double.isNaN(raw) ? 0 : Math.clamp(raw, 0, 1);
      frequencies[i] = (float) (frequencies[i] * (1 - part + part / factor));
    }
  }

  private static double pairTurning(double times, int positions, int size, double theta) {
    return size * StrictMath.log(positions / (times * 2 * Math.PI)) / (2 * StrictMath.log(theta));
  }
}
