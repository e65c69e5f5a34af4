package dev.adder.chat;

import dev.adder.Status;
import dev.adder.backend.Head;
import dev.adder.engine.Engine;
import dev.adder.engine.Job;
import dev.adder.engine.Window;
import dev.adder.job.JobOutput;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.Iterator;
import java.util.List;
import java.util.Spliterator;
import java.util.Spliterators;
import java.util.stream.Stream;
import java.util.stream.StreamSupport;

/**
 * Has the engine read any number of passages, a few batches ahead of the caller, and gives their
 * results in order.
 */
final class PassageReader implements Iterator<PassageReader.Result> {
  private static final int BATCHES_AHEAD = 4;

  /** A passage with what the model's head makes of each window. */
  record Result(Passage passage, List<float[]> outputs) {}

  private final Engine engine;
  private final Head head;
  private final Caller caller;
  private final Iterator<Passage> source;
  private final int batchRows;
  private final Deque<Passage> taken = new ArrayDeque<>();
  private final Deque<Window> unstarted = new ArrayDeque<>();
  private final Deque<Job> jobs = new ArrayDeque<>();
  private int tokensAhead;

  private PassageReader(Engine engine, Head head, Iterator<Passage> source, Caller caller) {
    this.engine = engine;
    this.head = head;
    this.source = source;
    this.caller = caller;
    batchRows = engine.batchRows();
  }

  /** Closing the stream cancels what is under way. */
  static Stream<Result> read(Engine engine, Head head, Stream<Passage> passages, Caller caller) {
    var reader = new PassageReader(engine, head, passages.sequential().iterator(), caller);
    return StreamSupport.stream(
            Spliterators.spliteratorUnknownSize(reader, Spliterator.ORDERED), false)
        .onClose(() -> reader.jobs.forEach(Job::cancel))
        .onClose(passages::close);
  }

  @Override
  public boolean hasNext() {
    return !taken.isEmpty() || source.hasNext();
  }

  @Override
  public Result next() {
    startMore();
    Passage passage = taken.remove();
    var outputs = new ArrayList<float[]>();
    for (Window window : passage.windows()) {
      startMore();
      outputs.add(head.apply(await(jobs.remove())));
      tokensAhead -= window.tokens().length;
    }
    return new Result(passage, outputs);
  }

  private void startMore() {
    while (tokensAhead < BATCHES_AHEAD * batchRows && hasWindow()) {
      var batch = new ArrayList<Window>();
      for (int goal = tokensAhead + batchRows;
          tokensAhead < goal && hasWindow();
          tokensAhead += batch.getLast().tokens().length) batch.add(unstarted.remove());
      jobs.addAll(engine.encode(batch, caller.sharing(), jobs.peekLast()));
    }
  }

  private boolean hasWindow() {
    if (unstarted.isEmpty() && source.hasNext()) {
      taken.add(source.next());
      unstarted.addAll(taken.getLast().windows());
    }
    return !unstarted.isEmpty();
  }

  private float[] await(Job job) {
    return switch (job.next(caller.isGone())) {
      case JobOutput.Pooled pooled -> pooled.values();
      case JobOutput.Failure failure -> throw failure.unchecked();
      default ->
          throw Status.CANCELLED.error("The work was interrupted before all texts were read.");
    };
  }
}
