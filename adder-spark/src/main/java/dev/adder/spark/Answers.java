package dev.adder.spark;

import dev.adder.AdderException;
import dev.adder.Status;
import java.util.ArrayDeque;
import java.util.Iterator;
import java.util.Queue;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import org.apache.spark.TaskContext;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.expressions.GenericInternalRow;
import org.apache.spark.sql.catalyst.expressions.JoinedRow;
import org.apache.spark.sql.catalyst.expressions.UnsafeProjection;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.unsafe.types.UTF8String;
import org.apache.spark.util.TaskCompletionListener;
import org.jspecify.annotations.Nullable;
import scala.collection.immutable.Seq;

/** A partition's rows with their answers, in order. Many are in hand, for the model to batch. */
final class Answers implements Iterator<InternalRow> {
  private static final int IN_HAND = 256;

  private static final int RECORDINGS_IN_HAND = 8;

  private record Pending(InternalRow row, CompletableFuture<InternalRow> result) {}

  private final ExecutorService threads = Executors.newVirtualThreadPerTaskExecutor();
  private final Queue<Pending> pending = new ArrayDeque<>();
  private final TaskContext task = TaskContext.get();
  private final Iterator<InternalRow> rows;
  private final UnsafeProjection arguments;
  private final UnsafeProjection output;
  private final Job job;
  private final String timeZone;
  private Job.@Nullable Work work;

  Answers(
      Iterator<InternalRow> rows,
      Call call,
      Seq<Attribute> input,
      StructType schema,
      String timeZone) {
    this.rows = rows;
    this.timeZone = timeZone;
    job = call.job();
    arguments = UnsafeProjection.create(call.children(), input);
    output = UnsafeProjection.create(schema);
    // Interrupting a reader cancels its answer.
    task.addTaskCompletionListener((TaskCompletionListener) _ -> threads.shutdownNow());
  }

  @Override
  public boolean hasNext() {
    return !pending.isEmpty() || rows.hasNext();
  }

  @Override
  public InternalRow next() {
    task.killTaskIfInterrupted();
    int most = job.kind() == Job.Kind.TRANSCRIBE ? RECORDINGS_IN_HAND : IN_HAND;
    while (pending.size() < most && rows.hasNext()) pending.add(start(rows.next().copy()));
    Pending first = pending.remove();
    try {
      return output.apply(
          new JoinedRow(first.row, new GenericInternalRow(new Object[] {first.result.join()})));
    } catch (CompletionException e) {
      throw e.getCause() instanceof AdderException known ? known : e;
    }
  }

  private Pending start(InternalRow row) {
    InternalRow given = arguments.apply(row);
    if (given.isNullAt(0) || given.isNullAt(2))
      return new Pending(row, CompletableFuture.completedFuture(result(null, null)));
    if (work == null) work = job.on(ExecutorModels.lend(job, task), timeZone);
    Job.Work each = work;
    var own =
        new Job.Arguments(
            UTF8String.fromBytes(given.getBinary(0)),
            given.isNullAt(1) ? 0 : given.getLong(1),
            UTF8String.fromBytes(given.getBinary(2)));
    return new Pending(row, CompletableFuture.supplyAsync(() -> answer(each, own), threads));
  }

  private static InternalRow answer(Job.Work work, Job.Arguments row) {
    try {
      return result(work.apply(row), null);
    } catch (AdderException e) {
      // Any other failure is not the row's fault, and Spark should try the task again.
      if (e.status() != Status.INVALID_ARGUMENT && e.status() != Status.CONTEXT_FULL) throw e;
      return result(null, e.getMessage());
    }
  }

  private static InternalRow result(@Nullable Object value, @Nullable String error) {
    return new GenericInternalRow(new @Nullable Object[] {value, UTF8String.fromString(error)});
  }
}
