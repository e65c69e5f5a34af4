package dev.adder.engine;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static java.util.Objects.requireNonNull;

import dev.adder.backend.Batch;
import dev.adder.backend.Choice;
import dev.adder.backend.Draw;
import dev.adder.backend.EmbeddingRows;
import dev.adder.backend.Sampler;
import dev.adder.engine.PipelineRunner.Stage;
import dev.adder.program.Buffer;
import dev.adder.program.DraftHead;
import dev.adder.program.Norm;
import dev.adder.program.Step;
import dev.adder.tensor.Tensor;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** Runs a draft head on rows of any sequences. Its small norms and look-ups are done here. */
final class HeadRunner {
  /**
   * The head's row at a position: the state there, and the token that follows.
   *
   * @param choice how to guess the token after that, if it is wanted
   */
  record Row(float[] state, int token, int position, int[] pages, @Nullable Choice choice) {}

  /** A guessed token, and the state to guess the next from. */
  record Guess(int token, float[] state) {}

  private record BoundNorm(float[] weights, float epsilon) {
    BoundNorm(Norm norm) {
      this(norm.weight().values(), norm.epsilon());
    }

    float[] apply(float[] values) {
      double squares = 0;
      for (float value : values) squares += value * value;
      float scale = (float) (1 / Math.sqrt(squares / values.length + epsilon));
      float[] normed = new float[values.length];
      for (int i = 0; i < normed.length; i++) normed[i] = values[i] * scale * weights[i];
      return normed;
    }
  }

  private final DraftHead head;
  private final int mostRows;
  private final List<Stage> stages;
  private final Stage layer;
  private final EmbeddingRows embedding;
  private final BoundNorm tokenNorm;
  private final BoundNorm stateNorm;
  private final @Nullable BoundNorm streamNorm;
  private final Sampler sampler = new Sampler();
  private final float[] logits;

  HeadRunner(TappedRunner runner) {
    head = runner.head();
    stages = runner.headStages();
    mostRows =
        stages.stream().mapToInt(stage -> stage.runner().capacity().rows()).min().orElseThrow();
    layer = stages.getLast();
    Tensor table = head.embedding();
    embedding =
        new EmbeddingRows(
            new Step.Embed(table, null, null, 1, new Buffer(0, table.columns())), false);
    tokenNorm = new BoundNorm(head.tokenNorm());
    stateNorm = new BoundNorm(head.stateNorm());
    streamNorm =
        head.source() instanceof DraftHead.LastLayer(Norm norm) ? new BoundNorm(norm) : null;
    logits = new float[layer.program().vocabulary()];
    for (Stage stage : stages)
      stage
          .batch()
          .exchange(
              stage.program().inputRows().stream()
                  .map(buffer -> Batch.room(buffer, mostRows))
                  .toList(),
              stage.results());
  }

  /** Runs rows whose states are still the model's streams, and returns the guesses, in order. */
  List<Guess> start(List<Row> rows) {
    var guesses = new ArrayList<Guess>();
    for (int first = 0; first < rows.size(); first += mostRows) {
      List<Row> some = rows.subList(first, Math.min(rows.size(), first + mostRows));
      guesses.addAll(run(some, statesFromStreams(some)));
    }
    return guesses;
  }

  /** Runs one row of each of some sequences, from earlier guesses. */
  List<Guess> goOn(List<Row> rows) {
    return run(rows, rows.stream().map(Row::state).toList());
  }

  private List<float[]> statesFromStreams(List<Row> rows) {
    BoundNorm norm = streamNorm;
    if (norm != null) return rows.stream().map(row -> norm.apply(row.state)).toList();
    Stage fusion = stages.getFirst();
    fusion.batch().reset(() -> false);
    for (Row row : rows) {
      put(row.state, fusion, 0, 0);
      fusion.batch().add(0, row.position, row.pages, false);
    }
    fusion.runner().run(fusion.batch());
    return IntStream.range(0, rows.size()).mapToObj(row -> result(fusion, row)).toList();
  }

  private List<Guess> run(List<Row> rows, List<float[]> states) {
    Batch batch = layer.batch();
    batch.reset(() -> false);
    for (Row row : rows) {
      float[] state = states.get(batch.rows());
      float[] normed = stateNorm.apply(state);
      put(tokenNorm.apply(embedding.get(row.token, 0)), layer, 0, 0);
      put(normed, layer, 0, normed.length);
      if (head.source() instanceof DraftHead.Fused fused)
        put(fused.normsResidual() ? normed : state, layer, 1, 0);
      batch.add(0, row.position, row.pages, row.choice != null);
      if (row.choice != null) batch.choose(Draw.of(row.choice.leadingBy(1)));
    }
    layer.runner().run(batch);
    return IntStream.range(0, batch.outputs()).mapToObj(this::guess).toList();
  }

  private Guess guess(int output) {
    Batch batch = layer.batch();
    int row = batch.outputRow(output);
    int token = layer.runner().token(output);
    if (token < 0) {
      layer.runner().logits(output, logits);
      token =
          sampler.pick(
              logits, requireNonNull(batch.draw(output)).choice(), batch.position(row) + 1);
    }
    return new Guess(head.tokens().applyAsInt(token), result(layer, row));
  }

  // Fills in some of an input, for the row that is about to be added.
  private static void put(float[] values, Stage stage, int input, int column) {
    Batch batch = stage.batch();
    MemorySegment row =
        stage.program().inputRows().get(input).slice(batch.inputs().get(input), batch.rows(), 1);
    MemorySegment.copy(values, 0, row, JAVA_FLOAT, 4L * column, values.length);
  }

  private static float[] result(Stage stage, int row) {
    Buffer buffer = stage.program().outputRows().getFirst();
    return buffer
        .slice(stage.results().getFirst(), row, 1)
        .asSlice(0, 4L * buffer.width())
        .toArray(JAVA_FLOAT);
  }
}
