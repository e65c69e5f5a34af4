package dev.adder.spring;

import java.util.Objects;
import org.jspecify.annotations.Nullable;
import org.springframework.ai.chat.prompt.ChatOptions;
import org.springframework.ai.model.tool.DefaultToolCallingChatOptions;
import org.springframework.ai.model.tool.StructuredOutputChatOptions;
import org.springframework.ai.model.tool.ToolCallingChatOptions;

/** Spring AI's chat options, with a schema that the answer is held to, and a seed. */
public final class AdderChatOptions extends DefaultToolCallingChatOptions
    implements StructuredOutputChatOptions {
  private final @Nullable String outputSchema;
  private final @Nullable Long seed;

  private AdderChatOptions(
      ToolCallingChatOptions usual, @Nullable String outputSchema, @Nullable Long seed) {
    super(
        usual.getToolCallbacks(),
        usual.getToolContext(),
        usual.getModel(),
        usual.getFrequencyPenalty(),
        usual.getMaxTokens(),
        usual.getPresencePenalty(),
        usual.getStopSequences(),
        usual.getTemperature(),
        usual.getTopK(),
        usual.getTopP());
    this.outputSchema = outputSchema;
    this.seed = seed;
  }

  /** Starts options that leave everything to the model. */
  public static Builder builder() {
    return new Builder();
  }

  @Override
  public @Nullable String getOutputSchema() {
    return outputSchema;
  }

  /** Returns the seed that makes answers repeatable, if there is one. */
  public @Nullable Long getSeed() {
    return seed;
  }

  @Override
  public Builder mutate() {
    return builder().combineWith(super.mutate()).outputSchema(outputSchema).seed(seed);
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof AdderChatOptions that
        && super.equals(that)
        && Objects.equals(outputSchema, that.outputSchema)
        && Objects.equals(seed, that.seed);
  }

  @Override
  public int hashCode() {
    return Objects.hash(super.hashCode(), outputSchema, seed);
  }

  /** Gathers options. */
  @SuppressWarnings("SameNameButDifferent") // Spring AI's builders all have this name.
  public static final class Builder extends DefaultToolCallingChatOptions.Builder<Builder>
      implements StructuredOutputChatOptions.Builder<Builder> {
    private @Nullable String outputSchema;
    private @Nullable Long seed;

    private Builder() {}

    @Override
    public Builder outputSchema(@Nullable String schema) {
      outputSchema = schema;
      return this;
    }

    /** Makes answers repeatable. */
    public Builder seed(@Nullable Long value) {
      seed = value;
      return this;
    }

    @Override
    public Builder combineWith(ChatOptions.Builder<?> other) {
      super.combineWith(other);
      ChatOptions built = other.build();
      if (built instanceof StructuredOutputChatOptions that && that.getOutputSchema() != null)
        outputSchema = that.getOutputSchema();
      if (built instanceof AdderChatOptions that && that.seed != null) seed = that.seed;
      return this;
    }

    @Override
    public AdderChatOptions build() {
      return new AdderChatOptions(super.build(), outputSchema, seed);
    }
  }
}
