package dev.adder;

import java.util.Optional;
import java.util.OptionalInt;

/** How to turn texts into vectors. Immutable: each {@code with} method returns a changed copy. */
public final class EmbeddingOptions {
  /** What a text is for in a search. */
  public enum InputType {
    /** What is asked. */
    QUERY,
    /** What may be found. */
    DOCUMENT
  }

  private final boolean truncate;
  private final OptionalInt dimensions;
  private final Optional<InputType> inputType;

  private EmbeddingOptions(
      boolean truncate, OptionalInt dimensions, Optional<InputType> inputType) {
    this.truncate = truncate;
    this.dimensions = dimensions;
    this.inputType = inputType;
  }

  /**
   * Returns the options that read each text whole, after the model's default prompt if it has one.
   */
  public static EmbeddingOptions defaults() {
    return new EmbeddingOptions(false, OptionalInt.empty(), Optional.empty());
  }

  /**
   * Reads only as much of each text as one of the model's windows holds, as sentence-transformers
   * does.
   */
  public EmbeddingOptions withTruncate(boolean wanted) {
    return new EmbeddingOptions(wanted, dimensions, inputType);
  }

  /**
   * Keeps only a vector's first values, at unit length again. Models that were trained for this
   * lose least.
   */
  public EmbeddingOptions withDimensions(int count) {
    if (count < 1)
      throw Status.INVALID_ARGUMENT.error(
          "A vector cannot have %d dimensions. Ask for one or more.", count);
    return new EmbeddingOptions(truncate, OptionalInt.of(count), inputType);
  }

  /**
   * Starts each text with the prompt that the model's files name for its kind, such as "query: ".
   */
  public EmbeddingOptions withInputType(InputType type) {
    return new EmbeddingOptions(truncate, dimensions, Optional.of(type));
  }

  /** Returns what {@link #withTruncate} set. */
  public boolean truncate() {
    return truncate;
  }

  /** Returns what {@link #withDimensions} set. */
  public OptionalInt dimensions() {
    return dimensions;
  }

  /** Returns what {@link #withInputType} set. */
  public Optional<InputType> inputType() {
    return inputType;
  }
}
