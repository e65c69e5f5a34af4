package dev.adder.job;

/**
 * How busy an engine is. The three counts of pages are of those in use, kept for reuse, and
 * possible.
 */
public record Occupancy(
    int running, int waiting, int usedPages, int cachedPages, int pages, long preemptions) {}
