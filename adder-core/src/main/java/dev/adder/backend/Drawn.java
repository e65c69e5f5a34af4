package dev.adder.backend;

/**
 * What a back end found for a {@link Draw}. Only the shortlist's logits are adjusted.
 *
 * @param attempts each attempt's token, or -1 where it made none
 * @param logTotal what to take from a logit to get its log probability
 * @param firstLogit that of the first attempt's token
 */
@SuppressWarnings("ArrayRecordComponent")
public record Drawn(
    int[] attempts,
    float[] shortlistLogits,
    float logTotal,
    float firstLogit,
    int[] likeliest,
    float[] likeliestLogits) {}
