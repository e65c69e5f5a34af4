package dev.adder.backend;

import dev.adder.program.Buffer;
import dev.adder.program.Heads;
import dev.adder.program.MemoryPlan;
import dev.adder.program.Rotary;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.BooleanSupplier;
import java.util.function.Consumer;
import java.util.function.IntConsumer;
import org.jspecify.annotations.Nullable;

/**
 * Rows of (sequence, position, token) for one run. Decoding, a chunk of a prompt and many users'
 * tokens differ only in the rows. It is filled again for each run, so that a step allocates
 * nothing.
 */
public final class Batch {
  /** The positions in a page of keys and values. */
  public static final int PAGE = 64;

  /** Stands for the state of zeros before a sequence starts, and for none to be kept. */
  public static final int NO_STATE = -1;

  private static final int SYSTEM_PAGE = 4096;

  private final int[] tokens;
  private final int[] positions;
  private final int[] adapters;
  private final int[] coordinates;
  private final float[] @Nullable [] pictureValues;
  private final int[] pictureEnds;
  private final int[][] pages;
  private final int[] statesBefore;
  private final int[] statesAfter;
  private final int[] outputRows;
  private final @Nullable Draw[] draws;
  private final List<Reduction> reductions = new ArrayList<>();
  private List<MemorySegment> inputs = List.of();
  private List<MemorySegment> results = List.of();
  private IntConsumer progress = _ -> {};
  private int rows;
  private int outputs;
  private boolean hasPictures;
  private boolean wantsResults = true;
  private BooleanSupplier cancelled = () -> false;

  public Batch(Capacity capacity) {
    tokens = new int[capacity.rows()];
    positions = new int[capacity.rows()];
    adapters = new int[capacity.rows()];
    coordinates = new int[3 * capacity.rows()];
    pictureValues = new float[capacity.rows()][];
    pictureEnds = new int[capacity.rows()];
    pages = new int[capacity.rows()][];
    statesBefore = new int[capacity.rows()];
    statesAfter = new int[capacity.rows()];
    outputRows = new int[capacity.outputs()];
    draws = new Draw[capacity.outputs()];
  }

  /** Empties the batch. A back end may give up on it once it is cancelled. */
  public void reset(BooleanSupplier whenCancelled) {
    if (hasPictures) Arrays.fill(pictureValues, 0, rows, null);
    hasPictures = false;
    wantsResults = true;
    rows = 0;
    Arrays.fill(draws, 0, outputs, null);
    outputs = 0;
    reductions.clear();
    cancelled = whenCancelled;
  }

  /** Adds a row. A sequence's rows come together and in order, and share one page table. */
  public void add(int token, int position, int[] pageTable, boolean wantsLogits) {
    if (wantsLogits) outputRows[outputs++] = rows;
    tokens[rows] = token;
    positions[rows] = position;
    adapters[rows] = 0;
    pictureEnds[rows] = 0;
    Arrays.fill(coordinates, 3 * rows, 3 * rows + 3, position);
    statesBefore[rows] = NO_STATE;
    statesAfter[rows] = NO_STATE;
    pages[rows++] = pageTable;
  }

  /**
   * Gives the last row other coordinates than its position, for rotary embeddings that have axes.
   */
  public void locate(int time, int line, int column) {
    coordinates[3 * rows - 3 + Rotary.TIME] = time;
    coordinates[3 * rows - 3 + Rotary.LINE] = line;
    coordinates[3 * rows - 3 + Rotary.COLUMN] = column;
  }

  public int coordinate(int row, int axis) {
    return coordinates[3 * row + axis];
  }

  /** Writes a row's turns, as {@link Rotary#turns} does. */
  public void turns(int row, Rotary rotary, float[] out) {
    if (rotary.hasAxes())
      rotary.turns(
          coordinate(row, Rotary.TIME),
          coordinate(row, Rotary.LINE),
          coordinate(row, Rotary.COLUMN),
          out);
    else rotary.turns(positions[row], out);
  }

  /**
   * Makes the last row one of a picture that ends before some position. Where its rows see each
   * other, the rest must be in this batch too.
   */
  public void show(float[] values, int end) {
    pictureValues[rows - 1] = values;
    pictureEnds[rows - 1] = end;
    hasPictures = true;
  }

  public boolean hasPictures() {
    return hasPictures;
  }

  /** Returns what {@code Step.Inject} takes from, or null for a row of text. */
  public float @Nullable [] pictureValues(int row) {
    return pictureValues[row];
  }

  /** Returns where a row's picture ends, or zero for a row of text. */
  public int pictureEnd(int row) {
    return pictureEnds[row];
  }

  /** Returns the position up to which a row looks ahead with some heads, or zero if it does not. */
  public int horizon(int row, Heads heads) {
    return !heads.causal()
        ? positions[sequenceEnd(row) - 1] + 1
        : heads.block() > 0 ? pictureEnds[row] : 0;
  }

  /**
   * Returns the first row after one, and at most {@code end}, that is of another picture, or of
   * text after one.
   */
  public int sameHorizonUntil(int row, int end, Heads heads) {
    if (heads.block() == 0 || !hasPictures) return end;
    int next = row + 1;
    while (next < end && pictureEnds[next] == pictureEnds[row]) next++;
    return next;
  }

  /** Names the last row's adapter, counted from 1; zero stands for none. */
  public void adapt(int adapter) {
    adapters[rows - 1] = adapter;
  }

  public int adapter(int row) {
    return adapters[row];
  }

  /**
   * Names the memory, outside the heap, that holds the program's {@code inputRows} and takes its
   * {@code outputRows}, as {@code Buffer} lays them out.
   */
  public void exchange(List<MemorySegment> given, List<MemorySegment> taken) {
    inputs = given;
    results = taken;
  }

  /** Returns zeroed memory for some rows of a buffer, in whole pages of the system. */
  public static MemorySegment room(Buffer buffer, int rows) {
    return Arena.ofAuto()
        .allocate(Math.ceilDiv(4 * buffer.size() * rows, SYSTEM_PAGE) * SYSTEM_PAGE, SYSTEM_PAGE);
  }

  /** Lets a runner leave the results as they are, until the next reset. */
  public void spareResults() {
    wantsResults = false;
  }

  public boolean wantsResults() {
    return wantsResults;
  }

  public List<MemorySegment> inputs() {
    return inputs;
  }

  public List<MemorySegment> results() {
    return results;
  }

  /**
   * Asks a runner that {@link Runner#reduces} for one more row of results, in place of the batch's
   * own.
   */
  public void reduce(Reduction reduction) {
    reductions.add(reduction);
  }

  public List<Reduction> reductions() {
    return reductions;
  }

  /** Names who hears how many thousandths of a run are done. */
  public void onProgress(IntConsumer listener) {
    progress = listener;
  }

  /** Runs a plan's chunks in order, and reports the progress. */
  public void forEachChunk(MemoryPlan plan, Consumer<MemoryPlan.Chunk> run) {
    List<MemoryPlan.Chunk> chunks = plan.chunks();
    for (int done = 0; done < chunks.size(); done++) {
      progress.accept((int) (1000L * done / chunks.size()));
      run.accept(chunks.get(done));
    }
  }

  /** Names the recurrent state that the last row, the first of its sequence, goes on from. */
  public void startFrom(int state) {
    statesBefore[rows - 1] = state;
  }

  /** Names where the recurrent state after the last row goes. A sequence's last row must. */
  public void keep(int state) {
    statesAfter[rows - 1] = state;
  }

  public int stateBefore(int row) {
    return statesBefore[row];
  }

  public int stateAfter(int row) {
    return statesAfter[row];
  }

  /** Lets the back end choose the token of the last row that asked for logits, if it can. */
  public void choose(Draw draw) {
    draws[outputs - 1] = draw;
  }

  public @Nullable Draw draw(int output) {
    return draws[output];
  }

  public int rows() {
    return rows;
  }

  public int token(int row) {
    return tokens[row];
  }

  public int position(int row) {
    return positions[row];
  }

  /** Returns the page that holds each {@link #PAGE} positions of a row's sequence. */
  public int[] pages(int row) {
    return pages[row];
  }

  /** Returns the row after the last one of the sequence that a row belongs to. */
  public int sequenceEnd(int row) {
    int end = row + 1;
    while (end < rows && pages[end] == pages[row]) end++;
    return end;
  }

  /** Returns the first row, but none before {@code from}, of the sequence that a row belongs to. */
  public int sequenceStart(int row, int from) {
    int start = row;
    while (start > from && pages[start - 1] == pages[row]) start--;
    return start;
  }

  /** Returns which output a row is, or a negative number if it asks for no logits. */
  public int outputOf(int row) {
    return Arrays.binarySearch(outputRows, 0, outputs, row);
  }

  /** Returns how many rows ask for logits. */
  public int outputs() {
    return outputs;
  }

  public int outputRow(int output) {
    return outputRows[output];
  }

  public boolean isCancelled() {
    return cancelled.getAsBoolean();
  }
}
