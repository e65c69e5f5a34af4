package dev.adder.cuda;

import dev.adder.Settings;
import dev.adder.program.Program;
import dev.adder.program.Scoring;
import dev.adder.program.Step;
import java.util.Optional;

/** Says which steps the kernels cannot run, on any card. */
final class Support {
  private Support() {}

  static Optional<String> whyNot(Step step, Program program, Settings settings) {
    boolean exact = settings.exact();

    boolean onlyInPrefill =
        step instanceof Step.Experts
            || step instanceof Step.Shrink
            || step instanceof Step.CrossAttention
            || step instanceof Step.HeadLinear
            || step.stateFloats() > 0;
    if (onlyInPrefill && !program.isCausal()) return Optional.of("encoders have no kernel for it");
    return Optional.ofNullable(
        switch (step) {
          case Step.CrossAttention _ when program.roundedCache() != null ->
              "it takes no rounded keys";
          case Step.Embed it when it.types() != null && program.isCausal() ->
              "only encoders take token types";
          case Step.Attention it when it.distanceBias() != null && it.heads().causal() ->
              "only encoders take biases by distance";
          case Step.Attention it
              when !program.isCausal() && (it.heads().causal() || it.borrows()) ->
              "in encoders each attention looks both ways, at keys of its own";
          case Step.Attention it
              when !it.heads().causal() && !it.heads().scoring().equals(Scoring.PLAIN) ->
              "encoders take only plain scores";
          case Step.Attention it when it.heads().size() % 2 != 0 ->
              "its heads must have an even size";
          case Step.Attention it when !it.heads().causal() && exact ->
              "exact mode has only causal attention";

          case Step.Linear it when it.products().size() > PhaseWords.MOST_PRODUCTS ->
              "it has more than " + PhaseWords.MOST_PRODUCTS + " products";
          case Step.Elementwise it when it.norm() != null && it.run() % Layout.PANEL != 0 ->
              "its norm must be a multiple of " + Layout.PANEL + " wide";
          default -> null;
        });
  }
}
