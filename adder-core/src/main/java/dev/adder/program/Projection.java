package dev.adder.program;

import dev.adder.tensor.Tensor;
import org.jspecify.annotations.Nullable;

/** A matrix product, and perhaps a bias added to it. */
public record Projection(Tensor weight, @Nullable Tensor bias) {}
