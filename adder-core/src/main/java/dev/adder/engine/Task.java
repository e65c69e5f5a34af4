package dev.adder.engine;

import dev.adder.backend.Choice;
import dev.adder.grammar.Constraint;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * What to generate.
 *
 * @param alternatives how many of the likeliest tokens to report with each log probability, or -1
 *     to report none
 */
public record Task(
    int[] prompt,
    int maxTokens,
    Set<Integer> endTokens,
    Choice choice,
    Penalties penalties,
    @Nullable Constraint constraint,
    int alternatives) {}
