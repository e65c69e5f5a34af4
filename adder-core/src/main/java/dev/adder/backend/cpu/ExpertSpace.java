package dev.adder.backend.cpu;

import dev.adder.program.Buffer;
import dev.adder.program.Mixture;
import dev.adder.program.Program;
import java.util.List;
import java.util.stream.Stream;

/**
 * What all of a program's mixtures share. A pair is a token with one of its experts.
 *
 * @param normed each row's input
 * @param encoded each pair's input, and later its inner values, grouped by expert
 * @param inner each pair's inner values, in the same order
 * @param results each pair's output, likewise
 */
record ExpertSpace(ExpertCache cache, long normed, long encoded, long inner, long results) {
  private record Sizes(long normed, long encoded, long inner, long results) {
    static Sizes of(Program program, int rows) {
      List<Mixture> all = program.mixtures();
      long pairs = (long) rows * all.stream().mapToInt(Mixture::used).max().orElse(0);
      int hidden =
          all.stream()
              .mapToInt(mixture -> mixture.experts().getFirst().down().weight().rows())
              .max()
              .orElse(0);
      int inner = all.stream().mapToInt(Mixture::inner).max().orElse(0);

      return new Sizes(
          rows * rowBytes(hidden),
          pairs * encodedBytes(Math.max(hidden, inner)),
          pairs * rowBytes(inner),
          pairs * rowBytes(hidden));
    }
  }

  static ExpertSpace of(Program program, int rows, ExpertCache cache, Allocations memory) {
    Sizes sizes = Sizes.of(program, rows);
    return new ExpertSpace(
        cache,
        memory.large(sizes.normed),
        memory.large(sizes.encoded),
        memory.large(sizes.inner),
        memory.large(sizes.results));
  }

  static long bytes(Program program, int rows) {
    Sizes sizes = Sizes.of(program, rows);
    return program.mixtures().isEmpty()
        ? 0
        : sizes.normed
            + sizes.encoded
            + sizes.inner
            + sizes.results
            + program.experts().stream()
                .flatMap(expert -> expert.projections().stream())
                .filter(each -> each.bias() != null)
                .mapToLong(each -> rowBytes(each.weight().rows()))
                .sum();
  }

  /** Returns room for one row in any encoding. */
  static long encodedBytes(int width) {
    return Stream.of(Encoding.values())
        .mapToLong(encoding -> encoding.bytes(width, 1))
        .max()
        .orElseThrow();
  }

  static long rowBytes(int width) {
    return Workspace.rowBytes(new Buffer(0, width));
  }
}
