package dev.adder.engine;

/**
 * Tokens that an embedding model or a reranker reads together.
 *
 * @param promptLength how many of the first are a prompt, which some models do not pool
 */
public record Window(int[] tokens, int promptLength) {}
