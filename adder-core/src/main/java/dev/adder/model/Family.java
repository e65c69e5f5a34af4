package dev.adder.model;

import dev.adder.io.Metadata;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * All that sets some models apart in their files. Each is declared beside its architecture, and
 * shared code asks it rather than test a name.
 *
 * @param names its model_type in transformers, and its general.architecture in GGUF
 * @param defaults what transformers assumes for keys that published configurations leave out
 * @param experts how transformers names a mixture's tensors, if the family has any
 * @param tensors GGUF's names for what only its files have, by transformers' names
 * @param export how to write it as GGUF, if Adder can
 * @param advice its makers' sampling, which not every copy of its files holds
 */
record Family(
    List<String> names,
    Architecture architecture,
    GgufRotary ggufRotary,
    Window window,
    Set<Quirk> quirks,
    Map<String, Object> defaults,
    @Nullable ExpertNames experts,
    Map<String, String> tensors,
    @Nullable Export export,
    Map<String, Object> advice) {

  /**
   * Which dimensions turn together in its GGUF files. In transformers' they are halves, unless it
   * has {@link Quirk#ROTATES_NEIGHBOURS}.
   */
  enum GgufRotary {
    NEIGHBOURS,
    HALVES,
    NONE
  }

  /** Says whether a layer has the model's sliding window. */
  interface Window {
    Window EVERY_LAYER = (_, _) -> true;

    /** In a GGUF every layer; otherwise as Qwen2's keys say. */
    Window IF_SWITCHED_ON =
        listedOr(
            (config, layer) ->
                config.isGguf()
                    || config.keys().flag("use_sliding_window", false)
                        && layer >= config.keys().integer("max_window_layers", 0, 1024, 28));

    boolean slides(Config config, int layer);

    /** Returns the rule that all layers slide but every n-th. */
    static Window allButEvery(int usualPeriod) {
      return allBut(1, "sliding_window_pattern", usualPeriod);
    }

    /** Returns the same for periods that start some layers before the first. */
    static Window allBut(int shift, String periodKey, int usualPeriod) {
      return listedOr(
          (config, layer) -> {
            Metadata keys = config.keys();
            String pattern = config.key("attention.sliding_window_pattern", periodKey);
            if (keys.get(pattern) instanceof List<?> each && layer < each.size())
              return Boolean.TRUE.equals(each.get(layer));
            return (layer + shift) % keys.integer(pattern, 1, 1024, usualPeriod) != 0
                && keys.has(config.windowKey());
          });
    }

    private static Window listedOr(Window otherwise) {
      return (config, layer) -> {
        List<String> types = config.keys().list("layer_types", String.class);
        return layer < types.size()
            ? types.get(layer).equals("sliding_attention")
            : otherwise.slides(config, layer);
      };
    }
  }

  /** Takes the names within a layer. */
  record ExpertNames(String block, String router, Layout layout) {
    /** How an expert's matrices are named, unless all experts' are stacked in two tensors. */
    enum Layout {
      /** w1, w3 and w2. */
      NUMBERED,
      /** gate_proj, up_proj and down_proj. */
      NAMED,
      /** up_proj and down_proj, of which the first is its own gate. */
      UNGATED,
      /** Stacked, with the rows of gate and up in turn. */
      ALTERNATING
    }
  }

  /**
   * How a family is written as GGUF.
   *
   * @param name gives the name that llama.cpp knows a model by, or "" if there is none
   * @param finish puts in what {@link GgufDialect} does not do for everyone
   */
  record Export(Function<Config, String> name, Consumer<GgufDraft> finish) {}

  /** Starts a family from what has no safe default. */
  static Family of(
      Architecture architecture, GgufRotary ggufRotary, Window window, String... names) {
    return new Family(
        List.of(names),
        architecture,
        ggufRotary,
        window,
        Set.of(),
        Map.of(),
        null,
        Map.of(),
        null,
        Map.of());
  }

  Family with(Quirk... all) {
    return new Family(
        names,
        architecture,
        ggufRotary,
        window,
        Set.of(all),
        defaults,
        experts,
        tensors,
        export,
        advice);
  }

  Family withDefaults(Map<String, Object> values) {
    return new Family(
        names, architecture, ggufRotary, window, quirks, values, experts, tensors, export, advice);
  }

  Family withExperts(String block, String router, ExpertNames.Layout layout) {
    return new Family(
        names,
        architecture,
        ggufRotary,
        window,
        quirks,
        defaults,
        new ExpertNames(block, router, layout),
        tensors,
        export,
        advice);
  }

  /** Takes a line for each tensor: transformers' name within a layer or the model, and GGUF's. */
  Family withTensors(String lines) {
    var all = new HashMap<>(tensors);
    all.putAll(pairsIn(lines));
    return new Family(
        names,
        architecture,
        ggufRotary,
        window,
        quirks,
        defaults,
        experts,
        Map.copyOf(all),
        export,
        advice);
  }

  static Map<String, String> pairsIn(String lines) {
    return lines
        .lines()
        .map(line -> line.split(" ", 2))
        .collect(Collectors.toMap(pair -> pair[0], pair -> pair[1]));
  }

  Family exportedAs(String name) {
    return exportedAs(name, _ -> {});
  }

  Family exportedAs(String name, Consumer<GgufDraft> finish) {
    return exportedAs(_ -> name, finish);
  }

  Family exportedAs(Function<Config, String> name, Consumer<GgufDraft> finish) {
    return new Family(
        names,
        architecture,
        ggufRotary,
        window,
        quirks,
        defaults,
        experts,
        tensors,
        new Export(name, finish),
        advice);
  }

  Family withAdvice(Map<String, Object> sampling) {
    return new Family(
        names,
        architecture,
        ggufRotary,
        window,
        quirks,
        defaults,
        experts,
        tensors,
        export,
        sampling);
  }
}
