package dev.adder.cuda;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.util.Objects.requireNonNull;

import dev.adder.backend.Batch;
import dev.adder.program.Buffer;
import dev.adder.program.Norm;
import dev.adder.program.Step;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** What the steppers for rows of tokens share. */
abstract sealed class TokenStepper extends Stepper permits Prefill, ExactSteps, EncoderSteps {
  private static final int EMBEDDING_THREADS = 1024;
  private static final int THREADS_AMONG_MANY_ROWS = 128;
  // A full queue of launches would block the thread that watches for a timeout.
  private static final int STEPS_BETWEEN_WAITS = 48;
  private static final int SHORT_STEPS_BETWEEN_WAITS = 256;

  /** Room for the normalised input of a linear step. */
  final long normed;

  final PictureRows pictures;

  private final int[] listed;
  private final MemorySegment staging;

  /** Each row's page table; after those, at {@link #list}, more about the rows. */
  final long tables;

  TokenStepper(CudaRunner.Parts parts, StepPlan plan, int capacity) {
    super(parts, plan, capacity);
    normed = gpu.allocate(plan.normedRowBytes() * capacity);
    pictures = new PictureRows(gpu, layout.program(), capacity);
    listed = new int[5 * capacity];
    staging = Arena.ofAuto().allocate(JAVA_INT, listed.length);
    tables = gpu.allocate(staging.byteSize());
  }

  /** Normalises some rows: those in a list on the device, or with none the first. */
  abstract void normalise(
      Buffer input,
      @Nullable Norm norm,
      long chosenRows,
      int rows,
      long output,
      boolean isResidual);

  /** Multiplies an input by each of a step's products, whose outputs are at some addresses. */
  abstract void project(Step.Linear step, long input, int rows, long[] outputs);

  abstract void attend(Step.Attention step, Batch batch);

  String nameFor(Step.Embed step) {
    return "embed_" + step.tokens().format();
  }

  /** Runs a step of one of the rarer kinds. */
  void runOther(Step step, int rows) {
    switch (step) {
      case Step.Clamp it ->
          mapRows(
              "clamp_rows",
              it.input(),
              it.output(),
              rows,
              bits(it.low()),
              bits(it.high()),
              it.activation().code());
      case Step.Elementwise it when it.norm() == null ->
          mapRows("multiply_rows", it.input(), it.output(), rows, it.input().width(), it.from());
      case Step.Elementwise it -> addNormed(it, requireNonNull(it.norm()), rows);
      default -> throw new IllegalStateException("Support let " + step.label() + " pass");
    }
  }

  private void mapRows(String kernel, Buffer input, Buffer output, int rows, long... more) {
    gpu.launch(
        kernel(kernel),
        rows,
        1,
        THREADS,
        joined(
            more,
            address(input, 0),
            plan.holdsFloats(input) ? 1 : 0,
            address(output, 0),
            plan.holdsFloats(output) ? 1 : 0,
            output.width()));
  }

  /** Returns where attention's kernels find a step's queries, keys or values, by their number. */
  long attended(Buffer buffer, int which, int rows) {
    return address(buffer, 0);
  }

  void attendAcross(Step.CrossAttention step, Batch batch) {
    throw new IllegalStateException("Support let " + step.label() + " pass");
  }

  private void addNormed(Step.Elementwise it, Norm norm, int rows) {
    int width = it.output().width();
    gpu.launch(
        kernel("add_normed"),
        rows,
        width / it.run(),
        THREADS,
        address(it.input(), 0),
        vector(norm.weight()),
        address(it.output(), 0),
        width,
        it.run(),
        bits(norm.epsilon()),
        bits(it.scale()));
  }

  /** Finishes any products that were left for the next kernel to add up. */
  void settle() {}

  /** Ends a program: chooses tokens, unless that is left to the host. */
  void finish(Batch batch) {}

  /** Says whether each of a batch's steps takes few launches, and little time. */
  boolean isShort(Batch batch) {
    return false;
  }

  @Override
  void runSteps(Batch batch) {
    uploadRows(batch);
    pictures.uploadPlaces(batch);
    int between = isShort(batch) ? SHORT_STEPS_BETWEEN_WAITS : STEPS_BETWEEN_WAITS;
    List<Step> steps = layout.program().steps();
    int end = batch.outputs() == 0 ? layout.program().lastStepOfAllRows() + 1 : steps.size();
    for (int i = 0; i < end; i++) {
      switch (steps.get(i)) {
        case Step.Embed embed ->
            gpu.launch(
                kernel(nameFor(embed)),
                batch.rows(),
                1,
                batch.rows() > EMBEDDING_THREADS ? THREADS_AMONG_MANY_ROWS : EMBEDDING_THREADS,
                matrix(embed.tokens()),
                matrix(embed.positions()),
                list(batch),
                address(embed.output(), 0),
                embed.output().width(),
                bits(embed.scale()),
                matrix(embed.types()),
                embed.tokens().rows());
        case Step.Inject step -> {
          if (batch.hasPictures()) {
            settle();
            parts.watchdog().await(batch);
            pictures.inject(step, batch, address(step.output(), 0));
          }
        }
        case Step.Normalise step ->
            normalise(step.input(), step.norm(), 0, batch.rows(), address(step.output(), 0), true);
        case Step.Linear linear -> linear(linear, batch, i == 0 ? linear : steps.get(i - 1));
        case Step.Attention attention -> attend(attention, batch);
        case Step.CrossAttention attention -> attendAcross(attention, batch);
        default -> runOther(steps.get(i), batch.rows());
      }
      if (i + 1 == steps.size()) finish(batch);
      if ((i + 1) % between == 0 || i + 1 == end) parts.watchdog().await(batch);
    }
  }

  /** Returns where each row's token and position are; then come the rows that want logits. */
  final long list(Batch batch) {
    return tables + 8L * batch.rows();
  }

  private void uploadRows(Batch batch) {
    int rows = batch.rows();
    for (int row = 0; row < rows; row++) {
      listed[2 * row] = (int) parts.pages().table(row);
      listed[2 * row + 1] = (int) (parts.pages().table(row) >> 32);
      listed[2 * (rows + row)] = batch.token(row);
      listed[2 * (rows + row) + 1] = batch.position(row);
    }
    for (int i = 0; i < batch.outputs(); i++) listed[4 * rows + i] = batch.outputRow(i);
    int count = 4 * rows + batch.outputs();
    MemorySegment.copy(listed, 0, staging, JAVA_INT, 0, count);
    gpu.upload(tables, staging.asSlice(0, 4L * count));
  }

  private void linear(Step.Linear step, Batch batch, Step previous) {
    boolean isHead = layout.program().isLogits(step.writes().getFirst());
    int rows = isHead ? batch.outputs() : batch.rows();

    boolean staged = step.norm() != null || takesHalves() && plan.holdsFloats(step.input());
    // A norm of the stream leaves its halves behind too.
    boolean isThere =
        !isHead
            && step.norm() == null
            && previous instanceof Step.Normalise it
            && it.output().equals(step.input());
    if (staged && !isThere)
      normalise(
          step.input(),
          step.norm(),
          isHead ? list(batch) + 8L * batch.rows() : 0,
          rows,
          normed,
          false);
    long[] outputs = new long[step.products().size()];
    for (int i = 0; i < outputs.length; i++)
      outputs[i] = isHead ? parts.logits() : address(step.products().get(i).output(), 0);
    project(step, staged ? normed : address(step.input(), 0), rows, outputs);
  }

  /** Launches the norm of stream.cuh, which first adds up any sums that are owed. */
  final void normalise(
      Gpu.Kernel kernel,
      Buffer input,
      @Nullable Norm norm,
      long chosenRows,
      int rows,
      int threads,
      long halves,
      long floats,
      long[] owed) {
    gpu.launch(
        kernel,
        rows,
        1,
        threads,
        joined(
            owed,
            address(input, 0),
            chosenRows,
            norm == null ? 0 : vector(norm.weight()),
            norm == null ? 0 : vector(norm.bias()),
            halves,
            floats,
            input.width(),
            bits(norm == null ? 0 : norm.epsilon())));
  }

  /** Returns some parameters, and after them the fields of a structure. */
  private static long[] joined(long[] last, long... first) {
    long[] all = Arrays.copyOf(first, first.length + last.length);
    System.arraycopy(last, 0, all, first.length, last.length);
    return all;
  }

  /** Says whether products need their inputs as halves, as the tensor cores do. */
  boolean takesHalves() {
    return false;
  }
}
