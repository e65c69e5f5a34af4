package dev.adder.backend;

/**
 * Makes one row of a run of a batch's rows: each column's largest value, or else its weighted sum.
 *
 * @param weight that of the first row
 * @param slope what each further row adds to the weight
 */
public record Reduction(int first, int count, boolean takesLargest, float weight, float slope) {}
