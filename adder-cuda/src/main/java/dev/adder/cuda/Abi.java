package dev.adder.cuda;

import dev.adder.backend.Adjustments;
import dev.adder.backend.Batch;
import dev.adder.backend.DeviceChoices;
import dev.adder.backend.Struct;
import dev.adder.program.Activation;
import dev.adder.program.Heads;
import dev.adder.tensor.WeightFormat;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * The structures and numbers that Java and the kernels share. The kernels include them as
 * "abi.cuh".
 */
final class Abi {
  /**
   * A row of a megakernel's launch. Its sequence starts at first_row, and the positions before that
   * are in the cache. Its output is a row of the logits, or -1. Only a sequence's first row has a
   * state_before, which is null for zeros. Rotary embeddings with axes turn by its time.
   */
  static final Struct ROW =
      new Struct(
          "Row",
          List.of(DeviceChoices.CHOICE),
          "uint8_t* const* pages",
          "int token, position, first_row, output, adapter, time",
          "Choice choice",
          "const float* state_before",
          "float* state_after");

  /**
   * What comes before a launch's rows. In host are the abort flag, then each output's token; in
   * tally the blocks that have finished, then each row's largest logit in each block. The rows from
   * live_rows on are spare.
   */
  static final Struct LAUNCH =
      new Struct(
          "Launch",
          "const uint8_t* arena",
          "const uint32_t* phases",
          "uint32_t* exchange",
          "float* logits",
          "float* transfers",
          "volatile int* host",
          "uint32_t* stamps",
          "uint32_t* tally",
          "uint32_t epoch",
          "int first_phase, end_phase, live_rows, first_batch_row");

  /**
   * A row's recurrent states: its sequence's before, and its own after, or null. Its sequence has
   * the rows from first to end, and the sequence with this entry's number starts at first_of_nth.
   */
  static final Struct CARRIED =
      new Struct("Carried", "const float* before", "float* after", "int first, end, first_of_nth");

  static final Struct GATHERED =
      new Struct("Gathered", "void* out", "const float* bias", "int stride");

  /** Partial sums that are still to be added up, unless there are no splits. */
  static final Struct GATHER =
      new Struct(
          "Gather",
          List.of(GATHERED),
          "int splits, tokens, width, activation, output, gated",
          "float scale",
          "float* partials",
          "Gathered a, b, c");

  static final Struct MATRIX = new Struct("Matrix", "const uint8_t* at", "int format, rows");

  /**
   * Up to three matrices of one input. A pair is a gate and its factor, in one format. FP8 inputs
   * have a scale for each row, and their columns are counted in twos.
   */
  static final Struct PROJECTING =
      new Struct(
          "Projecting",
          List.of(MATRIX),
          "Matrix a, b, c",
          "const uint16_t* input",
          "const float* scales",
          "int columns, paired");

  /**
   * In places are each row's time, line and column, and how many rows after it are of the same
   * picture.
   */
  static final Struct ATTENDING =
      new Struct(
          "Attending",
          "uint16_t* queries",
          "const uint16_t* keys",
          "const uint16_t* values",
          "uint16_t* outputs",
          "uint8_t* const* const* tables",
          "const int2* rows",
          "const int4* places",
          "const float* frequencies",
          "const float* query_norm",
          "const float* key_norm",
          "const float* value_norm",
          "const float* sinks",
          "const float* biases",
          "int slot, window, reach",
          "float epsilon, scale");

  /**
   * How to choose one row's token, unless there are no attempts. In logits go the log of the row's
   * total, the first attempt's logit, and the likeliest tokens'. Each token of the list is replaced
   * by its adjusted logit.
   */
  static final Struct PICKING =
      new Struct(
          "Picking",
          List.of(DeviceChoices.CHOICE),
          "Choice choice",
          "uint32_t key",
          "int attempts, alternatives, adjusted, listed",
          "float repeat",
          "Adjustment* adjustments",
          "int* list",
          "int* drawn",
          "int* likeliest",
          "float* logits");

  static final Struct REDUCTION =
      new Struct("Reduction", "int first, count, takes_largest", "float weight, slope");

  static final Struct GROUP = new Struct("Group", "int expert, first, end");
  static final Struct PICK = new Struct("Pick", "int expert", "float weight");

  /** Rows of halves or of floats. */
  static final Struct VALUES = new Struct("Values", "void* at", "int are_halves, stride");

  /** What becomes of a projection's sums. */
  static final Struct ENDING =
      new Struct(
          "Ending",
          List.of(VALUES),
          "Values out",
          "const float* bias",
          "const float* keep",
          "const float* gain",
          "int activation");

  static final Struct TARGET =
      new Struct("Target", List.of(VALUES), "Values sums", "const float* up");

  static final Struct EXPANDING =
      new Struct(
          "Expanding",
          List.of(TARGET),
          "Target a, b, c",
          "const float* shrunk",
          "const int* adapters",
          "int shrunk_stride, rank, rows, activation, gated",
          "float scale");

  private Abi() {}

  static String header() {
    return Stream.of(
                DeviceChoices.CHOICE,
                ROW,
                LAUNCH,
                CARRIED,
                GATHERED,
                GATHER,
                MATRIX,
                PROJECTING,
                ATTENDING,
                Adjustments.ENTRY,
                PICKING,
                REDUCTION,
                GROUP,
                PICK,
                VALUES,
                ENDING,
                TARGET,
                EXPANDING)
            .map(Struct::macro)
            .collect(Collectors.joining())
        + "enum format { "
        + Struct.constants("", 0, WeightFormat.values())
        + " };\n"
        + "enum Activation { "
        + Struct.constants("", 0, Activation.values())
        + " };\n"
        + "enum Output { "
        + Struct.constants("", 0, Gpu.Output.values())
        + " };\n"
        + "constexpr int PAGE = "
        + Batch.PAGE
        + ", MAX_HEAD = "
        + Heads.MAX_LATENT_SIZE
        + ", PANEL = "
        + Layout.PANEL
        + ", SHRUNK_PART = "
        + AdapterPhases.PART_COLUMNS
        + ", BATCHED_ROWS = "
        + BatchedShape.ROWS
        + ";\n"
        + PhaseWords.header();
  }
}
