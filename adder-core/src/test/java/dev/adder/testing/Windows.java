package dev.adder.testing;

import dev.adder.backend.Batch;
import dev.adder.backend.Capacity;
import dev.adder.backend.PageLayout;
import dev.adder.backend.Runner;
import dev.adder.format.Checkpoint;
import dev.adder.program.Heads;
import dev.adder.program.Program;
import dev.adder.program.ProgramBuilder;
import dev.adder.program.Projection;
import dev.adder.tensor.SeededWeights;
import dev.adder.tensor.Tensor;
import dev.adder.tensor.WeightFormat;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;

/** Models with sliding windows, and runs that drop what their windows have passed. */
public final class Windows {
  private static final int PAGES = 6;
  private static final int[] CHUNKS = {64, 63, 50, 1, 3, 60, 4, 61};

  private Windows() {}

  /** Opens a Gemma 3 for long texts, where five layers in six slide. */
  public static Checkpoint gemma3(long window) {
    Checkpoint file = Checkpoint.open(Fixtures.MODELS.resolve("gemma3.gguf"));
    return file.with(
        file.metadata()
            .with("gemma3.context_length", 32768L)
            .with("gemma3.attention.sliding_window", window));
  }

  /** Returns a program with the attention of Gemma 3 4B, and a narrow stream. */
  public static Program withTheCacheOfGemma3() {
    var seeded = new SeededWeights(1, 1 << 12);
    Tensor table = seeded.matrix("table", WeightFormat.F16, 1024, 64);
    var in = new Projection(table, null);
    var out = new Projection(seeded.matrix("out", WeightFormat.F16, 64, 1024), null);
    var program = Program.builder();
    var x = program.embed(table, null, 1);
    for (int layer = 0; layer < 34; layer++) {
      var heads = new Heads(4, 4, 256, 0.1f, layer % 6 == 5 ? Heads.NO_WINDOW : 1024, true);
      x =
          x.plus(
              x.plain()
                  .attend(
                      new ProgramBuilder.AttentionBlock(in, in, in, out, heads, null, null), null));
    }
    return program.logits(x.plain(), table, 1, 131_072);
  }

  /** Runs a prompt of the whole context, in the largest batches. */
  public static void fill(Runner runner, Program program) {
    Capacity capacity = runner.capacity();
    var batch = new Batch(capacity);
    int[] pages = IntStream.range(0, capacity.context() / Batch.PAGE).toArray();
    for (int done = 0; done < capacity.context(); ) {
      for (int i = 0; i < PageLayout.firstSeen(program.slidingWindow(), done); i++)
        runner.dropWindowPart(i);
      batch.reset(() -> false);
      while (batch.rows() < capacity.rows()) batch.add(1, done++, pages, false);
      runner.run(batch);
    }
  }

  /**
   * Returns the logits after each chunk of a text. Half-way, the sequence moves to other pages
   * through the host.
   */
  public static List<float[]> slide(Runner runner, Program program) {
    var batch = new Batch(runner.capacity());
    int[] pages = {5, 2, 4, 0, 3, 1};
    var rows = new ArrayList<float[]>();
    int done = 0;
    for (int size : CHUNKS) {
      batch.reset(() -> false);
      for (int i = 0; i < size; i++, done++)
        batch.add(Fixtures.IDS[done * 7 % Fixtures.IDS.length], done, pages, i == size - 1);
      runner.run(batch);
      rows.add(new float[program.vocabulary()]);
      runner.logits(0, rows.getLast());
      int firstSeen = PageLayout.firstSeen(program.slidingWindow(), done);
      for (int i = 0; i < firstSeen; i++) runner.dropWindowPart(pages[i]);
      if (rows.size() == CHUNKS.length / 2 && runner.windowBytes() > 0)
        move(runner, pages, firstSeen, done);
    }
    return rows;
  }

  private static void move(Runner runner, int[] pages, int firstWhole, int length) {
    try (Arena arena = Arena.ofConfined()) {
      for (int i = 0; i * Batch.PAGE < length; i++) {
        MemorySegment copy =
            arena.allocate(runner.pageBytes() - (i < firstWhole ? runner.windowBytes() : 0), 64);
        runner.readPage(pages[i], copy);
        runner.writePage(pages[i] + PAGES, copy);
        runner.dropWindowPart(pages[i]);
        pages[i] += PAGES;
      }
    }
  }
}
