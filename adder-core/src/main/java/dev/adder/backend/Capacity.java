package dev.adder.backend;

/**
 * What a loaded program has room for.
 *
 * @param context the longest sequence
 * @param pages the pages of keys and values that all sequences share
 * @param rows the most rows in a batch
 * @param outputs the most rows in a batch that ask for logits
 */
public record Capacity(int context, int pages, int rows, int outputs) {}
