package dev.adder.engine;

import static java.util.Objects.requireNonNull;

import dev.adder.backend.Batch;
import dev.adder.backend.Choice;
import dev.adder.backend.Draw;
import dev.adder.backend.RowStore;
import dev.adder.backend.Runner;
import dev.adder.backend.Sampler;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Runs a draft head on rows of any sequences. Their streams and states stay in the store. */
final class HeadRunner {
  /**
   * The head's row at a position: where the store has the state there, and the token that follows.
   *
   * @param choice how to guess the token after that, if it is wanted
   */
  record Row(int place, int token, int position, int[] pages, @Nullable Choice choice) {}

  /** A guessed token, and the place of the state to guess the next from. */
  record Guess(int token, int place) {}

  /** One of the head's programs, with the places of its batch's rows. */
  private static final class Part {
    final Runner runner;
    final RowStore.Port port;
    final Batch batch;
    final int[] from;
    final int[] to;

    Part(JointRunner.Stage stage, RowStore store) {
      runner = stage.runner();
      port = store.connect(stage.program(), runner, stage.program().givesLogits());
      batch = new Batch(runner.capacity());
      from = new int[runner.capacity().rows()];
      to = new int[from.length];
    }

    void inBatches(List<Row> rows, Consumer<List<Row>> action) {
      for (int first = 0; first < rows.size(); first += from.length) {
        batch.reset(() -> false);
        action.accept(rows.subList(first, Math.min(rows.size(), first + from.length)));
      }
    }

    void add(Row row, boolean wantsLogits, int resultPlace) {
      from[batch.rows()] = row.place;
      to[batch.rows()] = resultPlace;
      batch.add(row.token, row.position, row.pages, wantsLogits);
    }

    void run() {
      port.run(batch, from, to);
    }
  }

  private final TappedRunner model;
  private final @Nullable Part fusion;
  private final Part layer;
  private final Sampler sampler = new Sampler();
  private final float[] logits;

  HeadRunner(TappedRunner model) {
    this.model = model;
    List<JointRunner.Stage> stages = model.headStages();
    fusion = stages.size() == 1 ? null : new Part(stages.getFirst(), model.store());
    layer = new Part(stages.getLast(), model.store());
    logits = new float[model.head().layer().vocabulary()];
  }

  /** Runs rows whose states are still the model's streams, and returns the guesses, in order. */
  List<Guess> start(List<Row> rows) {
    Part fusing = fusion;
    if (fusing != null)
      fusing.inBatches(
          rows,
          some -> {
            for (Row row : some) fusing.add(row, false, row.place);
            fusing.run();
          });
    return goOn(rows);
  }

  /** Does the same for rows that have their states. Those of earlier guesses are written over. */
  List<Guess> goOn(List<Row> rows) {
    var guesses = new ArrayList<Guess>();
    layer.inBatches(
        rows,
        some -> {
          int place = model.firstSparePlace() + guesses.size();
          for (Row row : some) {
            layer.add(row, row.choice != null, row.choice == null ? RowStore.NOWHERE : place++);
            if (row.choice != null) layer.batch.choose(Draw.of(row.choice.leadingBy(1)));
          }
          layer.run();
          for (int output = 0; output < layer.batch.outputs(); output++) guesses.add(guess(output));
        });
    return guesses;
  }

  private Guess guess(int output) {
    Batch batch = layer.batch;
    int row = batch.outputRow(output);
    int token = layer.runner.token(output);
    if (token < 0) {
      layer.runner.logits(output, logits);
      token =
          sampler.pick(
              logits, requireNonNull(batch.draw(output)).choice(), batch.position(row) + 1);
    }
    return new Guess(model.head().tokens().applyAsInt(token), layer.to[row]);
  }
}
