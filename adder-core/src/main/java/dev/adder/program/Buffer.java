package dev.adder.program;

/** A named activation: one row of FP32 values for each token in the batch. */
public record Buffer(int id, int width) {}
