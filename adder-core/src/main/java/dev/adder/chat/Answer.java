package dev.adder.chat;

import dev.adder.engine.Job;
import dev.adder.job.JobOutput;
import dev.adder.job.JobOutput.End;
import dev.adder.text.TextStream;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.function.BooleanSupplier;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** One answer's text, for one thread to read piece by piece. */
public final class Answer {
  private final TextModel model;
  private final Prompt prompt;
  private final @Nullable Job job;
  private final TextStream decoder;
  private final StringBuilder text = new StringBuilder();
  private final List<JobOutput.Token> tokens = new ArrayList<>();
  private final long began = System.nanoTime();
  private Predicate<String> isInCallAfter = _ -> false;
  private int steps;
  private long firstNanos;
  private long lastNanos;
  private @Nullable End end;
  private volatile boolean cancelled;

  /** Reads a job's tokens; there is no job where none are wanted. */
  Answer(TextModel model, Prompt prompt, @Nullable Job job, List<String> stops) {
    this.model = model;
    this.prompt = prompt;
    this.job = job;
    decoder =
        new TextStream(
            token -> model.bytes(token, prompt.isTurn() || prompt.rule() != null),
            prompt.thoughts().asTags(),
            stops,
            text -> isInCallAfter.test(text));
  }

  /**
   * Keeps stop strings from cutting a call, given what says that more text would end within one.
   */
  void spareCalls(Predicate<String> test) {
    isInCallAfter = test;
  }

  /** Streams the text. Closing the stream ends the answer. */
  public Stream<String> pieces() {
    return Pieces.stream(this::nextPiece, this::cancel);
  }

  private String nextPiece() {
    String piece = "";
    while (piece.isEmpty() && end == null) {
      piece = advance(() -> false);
      if (end == End.CONTEXT_FULL)
        model.notice(
            "The answer stops here, because the context of %,d tokens is full.",
            model.engine().context());
    }
    return piece;
  }

  /** Ends the answer, from any thread. */
  public void cancel() {
    cancelled = true;
    if (job != null) job.cancel();
  }

  /** Says whether {@link #cancel} was called, even after the end. */
  boolean wasCancelled() {
    return cancelled;
  }

  Prompt prompt() {
    return prompt;
  }

  public String text() {
    return text.toString();
  }

  public Optional<End> end() {
    return Optional.ofNullable(end);
  }

  /** Returns the stop string that ended the answer, if one did. */
  public Optional<String> stop() {
    return decoder.stop();
  }

  public int promptTokens() {
    return prompt.tokens().length;
  }

  public int cachedTokens() {
    return job == null ? 0 : job.cachedTokens();
  }

  /** Returns the tokens so far. */
  public List<JobOutput.Token> tokens() {
    return Collections.unmodifiableList(tokens);
  }

  public int[] ids() {
    return tokens.stream().mapToInt(JobOutput.Token::id).toArray();
  }

  public Duration timeToFirstToken() {
    return Duration.ofNanos(firstNanos);
  }

  /** Returns the speed after the first token, or zero. */
  public double tokensPerSecond() {
    return steps < 2 ? 0 : (steps - 1) * 1e9 / (lastNanos - firstNanos);
  }

  /** Waits for a token or the end, and returns the text that is then certain. */
  String advance(BooleanSupplier readerIsGone) {
    String piece = "";
    JobOutput output = job == null ? End.TOKEN_LIMIT : job.next(readerIsGone);
    if (steps == 0 || output instanceof JobOutput.Token) lastNanos = System.nanoTime() - began;
    if (steps == 0) firstNanos = lastNanos;
    switch (output) {
      case JobOutput.Token token -> {
        tokens.add(token);
        piece = decoder.accept(token.id());
        if (steps++ == 0
            && prompt.isTurn()
            && piece.startsWith(" ")
            && model.profile().tokenizer().addsLeadingSpace()) piece = piece.substring(1);
        if (decoder.stop().isPresent()) {
          end = End.STOP_STRING;
          cancel();
        }
      }
      case End why -> {
        end = why;
        piece = decoder.finish();
      }
      case JobOutput.Pooled _ -> throw new IllegalStateException("An answer gave a vector");
      case JobOutput.Failure failure -> {
        end = End.CANCELLED;
        throw failure.unchecked();
      }
    }
    text.append(piece);
    return piece;
  }
}
