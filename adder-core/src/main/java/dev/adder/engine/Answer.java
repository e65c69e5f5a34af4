package dev.adder.engine;

import dev.adder.AdderException;
import dev.adder.Sampling;
import dev.adder.Status;
import dev.adder.backend.Choice;
import dev.adder.text.TextStream;
import java.time.Duration;
import java.util.Arrays;
import java.util.Optional;
import java.util.Spliterator;
import java.util.Spliterators;
import java.util.function.Consumer;
import java.util.stream.Stream;
import java.util.stream.StreamSupport;
import org.jspecify.annotations.Nullable;

/** One answer, computed piece by piece as it is read. */
public final class Answer {
  /** Why an answer ended. */
  public enum End {
    FINISHED,
    STOP_STRING,
    TOKEN_LIMIT,
    CONTEXT_FULL,
    CANCELLED
  }

  private final TextModel model;
  private final Sequence sequence;
  private final Choice choice;
  private final Penalties penalties;
  private final int maxTokens;
  private final int promptTokens;
  private final TextStream decoder;
  private final StringBuilder text = new StringBuilder();
  private final boolean isTurn;
  private int[] tokens;
  private int count;
  private int steps;
  private long promptNanos;
  private long answerNanos;
  private @Nullable End end;
  private volatile boolean cancelled;

  /**
   * Starts an answer. A turn of a chat keeps its sequence afterwards, and starts with no added
   * space.
   */
  Answer(TextModel model, Sequence sequence, int[] prompt, Sampling sampling, boolean isTurn) {
    this.model = model;
    this.sequence = sequence;
    this.isTurn = isTurn;
    choice = model.defaults().choice(sampling);
    penalties = model.defaults().penalties(sampling, prompt.length);
    maxTokens = sampling.maxTokens();
    decoder = new TextStream(model.profile().tokenizer(), sampling.stop());
    tokens = prompt;
    promptTokens = prompt.length;
    count = prompt.length;
  }

  public Stream<String> pieces() {
    var source =
        new Spliterators.AbstractSpliterator<String>(Long.MAX_VALUE, Spliterator.ORDERED) {
          @Override
          public boolean tryAdvance(Consumer<? super String> action) {
            String piece = "";
            while (piece.isEmpty() && end == null) piece = advance();
            if (!piece.isEmpty()) action.accept(piece);
            return !piece.isEmpty();
          }
        };
    return StreamSupport.stream(source, false);
  }

  /** Ends the answer, from any thread. */
  public void cancel() {
    cancelled = true;
  }

  public String text() {
    return text.toString();
  }

  public Optional<End> end() {
    return Optional.ofNullable(end);
  }

  public int promptTokens() {
    return promptTokens;
  }

  /** Returns the tokens of the answer so far. */
  public int[] tokens() {
    return Arrays.copyOfRange(tokens, promptTokens, count);
  }

  /** Returns the time from the prompt to the first token. */
  public Duration timeToFirstToken() {
    return Duration.ofNanos(promptNanos);
  }

  /** Returns the speed after the first token, or zero. */
  public double tokensPerSecond() {
    return answerNanos == 0 ? 0 : (steps - 1) * 1e9 / answerNanos;
  }

  private String advance() {
    String piece = step();
    if (end != null) piece += decoder.finish();
    if (end != null && !isTurn) model.engine().release(sequence);
    if (isTurn
        && steps == 1
        && piece.startsWith(" ")
        && model.profile().tokenizer().addsLeadingSpace()) piece = piece.substring(1);
    text.append(piece);
    return piece;
  }

  private String step() {
    if (cancelled) return ended(End.CANCELLED);
    if (count - promptTokens >= maxTokens) return ended(End.TOKEN_LIMIT);
    if (steps == 0) model.engine().load();
    if (steps > 0 && count > model.engine().context()) {
      model.notice(
          "The answer stops here, because the context of %,d tokens is full.",
          model.engine().context());
      return ended(End.CONTEXT_FULL);
    }
    long began = System.nanoTime();
    int token;
    try {
      token = model.engine().next(sequence, tokens, count, choice, penalties, () -> cancelled);
    } catch (AdderException e) {
      if (cancelled && e.status() == Status.CANCELLED) return ended(End.CANCELLED);
      throw e;
    }
    if (steps++ == 0) promptNanos = System.nanoTime() - began;
    else answerNanos += System.nanoTime() - began;
    if (model.profile().endTokens().contains(token)) return ended(End.FINISHED);
    if (count == tokens.length) tokens = Arrays.copyOf(tokens, 2 * count);
    tokens[count++] = token;
    String piece = decoder.accept(token);
    if (decoder.isStopped()) end = End.STOP_STRING;
    return piece;
  }

  private String ended(End why) {
    end = why;
    return "";
  }
}
