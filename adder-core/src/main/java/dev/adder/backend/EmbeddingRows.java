package dev.adder.backend;

import dev.adder.program.Step;
import dev.adder.tensor.RowDecoder;
import dev.adder.tensor.Tensor;
import org.jspecify.annotations.Nullable;

/** Looks up embeddings where they are stored, without keeping their table resident. */
public final class EmbeddingRows {
  private static final int READS_BETWEEN_RELEASES = 16;

  private final Step.Embed step;
  private final RowDecoder tokens;
  private final @Nullable RowDecoder positions;
  private final float[][] types;
  private final float[] row;
  private final float[] positionRow;
  private final boolean exact;
  private final boolean releases;
  private int reads;

  public EmbeddingRows(Step.Embed step, boolean exact) {
    this(step, exact, true);
  }

  /** Takes whether to release the table, which slows a small encoder. */
  public EmbeddingRows(Step.Embed step, boolean exact, boolean releases) {
    this.releases = releases;
    this.exact = exact;
    this.step = step;
    tokens = new RowDecoder(step.tokens());
    positions = step.positions() == null ? null : new RowDecoder(step.positions());
    Tensor table = step.types();
    types = new float[table == null ? 0 : table.rows()][];
    for (int i = 0; table != null && i < types.length; i++) types[i] = table.slice(i, 1).values();
    row = new float[step.output().width()];
    positionRow = new float[row.length];
  }

  /** Returns a token's embedding, in an array that the next call overwrites. */
  public float[] get(int token, int position) {
    int vocabulary = step.tokens().rows();
    tokens.decode(types.length == 0 ? token : token % vocabulary, row);
    if (positions != null) positions.decode(position, positionRow);
    for (int i = 0; types.length > 0 && i < row.length; i++) row[i] += types[token / vocabulary][i];
    if (exact)
      for (int i = 0; i < row.length; i++)
        row[i] = Exact.embed(row[i], step.scale(), positionRow[i]);
    else if (positions != null || step.scale() != 1)
      for (int i = 0; i < row.length; i++) row[i] = row[i] * step.scale() + positionRow[i];
    // The system maps up to 2 MB around each row that is touched.
    if (releases && ++reads % READS_BETWEEN_RELEASES == 0)
      step.tokens().source().release(0, step.tokens().rows());
    return row;
  }
}
