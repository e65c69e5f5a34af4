package dev.adder.backend.cpu;

import dev.adder.backend.Capacity;
import dev.adder.program.Buffer;
import dev.adder.program.DeltaRule;
import dev.adder.program.MemoryPlan;
import dev.adder.program.Program;
import dev.adder.tensor.WeightFormat;
import java.util.List;

/** The working memory of a loaded program: activations, logits and encoded inputs. */
final class Workspace {
  private final Program program;
  private final MemoryPlan plan;
  private final int rows;
  private final int widest;
  private final long activations;
  private final long logits;
  private final long sumsBytes;
  private final long[] scratch;
  private final long[] inputs = new long[Encoding.values().length];

  private MemoryPlan.Chunk chunk;

  Workspace(Program program, Kernels kernels, Capacity capacity, int threads, Allocations memory) {
    this.program = program;
    rows = capacity.rows();
    plan = plan(program, rows, threads);
    chunk = plan.chunks().getFirst();
    widest = widestInput(program);
    activations = memory.large(plan.bytes());
    logits = memory.large(logitsBytes(program, capacity.outputs()));
    for (Encoding encoding : encodings(program, kernels))
      inputs[encoding.code()] = memory.large(encoding.bytes(widest, rows));
    sumsBytes = sumsBytes(kernels, rows);
    scratch = new long[threads];
    for (int thread = 0; thread < threads; thread++)
      scratch[thread] = memory.small(scratchBytes(kernels, widest, rows));
  }

  static long bytes(Program program, Kernels kernels, int rows, int outputs, int threads) {
    int widest = widestInput(program);
    long inputs =
        encodings(program, kernels).stream()
            .mapToLong(encoding -> encoding.bytes(widest, rows))
            .sum();
    return plan(program, rows, threads).bytes()
        + logitsBytes(program, outputs)
        + inputs
        + threads * scratchBytes(kernels, widest, rows);
  }

  /**
   * Returns the floats between rows: whole panels, and a line more so that rows share no cache set.
   */
  static int stride(Buffer buffer) {
    return buffer.rows() > 1
        ? buffer.stride()
        : Math.ceilDiv(buffer.width(), Panels.ROWS) * Panels.ROWS + 16;
  }

  static long rowBytes(Buffer buffer) {
    return 4L * stride(buffer);
  }

  MemoryPlan plan() {
    return plan;
  }

  MemoryPlan.Chunk chunk() {
    return chunk;
  }

  /**
   * Goes on to a chunk. A program of tokens has only one, so its phases may keep their addresses.
   */
  void enter(MemoryPlan.Chunk next) {
    chunk = next;
  }

  long address(Buffer buffer) {
    return program.isLogits(buffer) ? logits : activations + plan.offset(buffer, chunk);
  }

  /** Returns room for a span's sums, for the projection (0) or its factor (1). */
  long sums(int thread, int which) {
    return scratch[thread] + sumsBytes * which;
  }

  private static long sumsBytes(Kernels kernels, int rows) {
    return 4L * Panels.ROWS * rows * kernels.span(WeightFormat.BF16);
  }

  /** Returns room for one normalised row. */
  long row(int thread) {
    return sums(thread, 2);
  }

  /** Returns room for an encoded input: a thread's own for one token, or else the shared one. */
  long input(int thread, Encoding encoding, int tokens) {
    return tokens > 1
        ? inputs[encoding.code()]
        : row(thread) + (1 + encoding.code()) * oneRow(widest);
  }

  private static long logitsBytes(Program program, int outputs) {
    return rowBytes(new Buffer(0, program.vocabulary())) * outputs;
  }

  private static long oneRow(int columns) {
    return Math.max(Encoding.F32.bytes(columns, 1), Encoding.INT8.bytes(columns, 1));
  }

  private static long scratchBytes(Kernels kernels, int columns, int rows) {
    return 2 * sumsBytes(kernels, rows) + (1 + Encoding.values().length) * oneRow(columns);
  }

  static MemoryPlan plan(Program program, int rows, int threads) {
    return new MemoryPlan(
        program,
        rows,
        program.uses(),
        buffer -> buffer.rows() * rowBytes(buffer),
        new MemoryPlan.Limits(1, Math.ceilDiv(threads, 4)));
  }

  private static int widestInput(Program program) {
    // A thread's own row also holds what an elementwise step, a convolution or a delta rule works
    // on.
    return Math.max(
        3 * DeltaRule.MAX_SIZE,
        program.steps().stream()
            .mapToInt(step -> step.buffers().getFirst().width())
            .max()
            .orElse(0));
  }

  private static List<Encoding> encodings(Program program, Kernels kernels) {
    return program.linears().stream()
        .filter(_ -> !program.hasGrids())
        .flatMap(step -> LinearPhase.encodings(step, kernels).stream())
        .distinct()
        .toList();
  }
}
