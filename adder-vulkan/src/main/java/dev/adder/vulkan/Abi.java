package dev.adder.vulkan;

import dev.adder.backend.DeviceChoices;
import dev.adder.backend.Struct;
import java.util.ArrayList;
import java.util.List;

/**
 * The structures that Java and the kernels share, from which abi.slang is made. A job is a kernel's
 * push constants.
 */
final class Abi {
  /** The most bytes of push constants that every device takes. */
  static final int JOB_BYTES = 128;

  /** What stage.slang writes. */
  enum Form {
    FLOATS,
    HALVES,
    BF16_HALVES,
    /** F16, with the middle two of every four exchanged. */
    SHUFFLED_HALVES,
    BYTES;

    boolean isForTiles() {
      return this != FLOATS && this != BYTES;
    }

    @SuppressWarnings("EnumOrdinal")
    int code() {
      return ordinal();
    }
  }

  /** What cells.slang does. */
  enum Operation {
    UNFOLD,
    FINISH,
    PREPEND,
    PIXEL_SHUFFLE,
    RESIZE,
    LINE_SUMS,
    ADD_SUMS,
    GROUP_NORM,
    PREPARE_HEADS;

    @SuppressWarnings("EnumOrdinal")
    int code() {
      return ordinal();
    }
  }

  static final List<Struct> ALL = new ArrayList<>(List.of(DeviceChoices.CHOICE));

  static final Struct ROWS = define("Rows", "uint at, stride, width");
  static final Struct NORM = define("Norm", "uint weight, bias, centred", "float epsilon");
  static final Struct MATRIX = define("Matrix", "uint at, units, panels");
  static final Struct ENDING =
      define("Ending", "Rows output", "uint bias, factorBias", "float scale");
  static final Struct GROUPING = define("Grouping", "uint groups, expertPanels, firstPanel");
  static final Struct CARRIED = define("Carried", "uint before, after, first, end");

  /**
   * Queries that read the same keys. If they look ahead, ahead is the last position of their
   * sequence or picture, and otherwise zero.
   */
  static final Struct BUNDLE = define("ListedBundle", "uint first, count, position, table, ahead");

  /**
   * Each split leaves its sums, peak and total at partials; without those, they are the output.
   * With the keys and what follows them, attend.slang can do the work of heads.slang too.
   */
  static final Struct ATTENTION =
      define(
          "AttentionJob",
          "Rows queries, output",
          "uint bundles, splits, window",
          "float scale, cap, growth",
          "uint period, partials, sinks, biases",
          "Rows keys, values",
          "uint places, turns, pairs, interleaved");

  /** At places is each row's page times 64, plus its position there. */
  static final Struct HEADS =
      define(
          "HeadsJob",
          "Rows queries, keys, values",
          "Norm queryNorm, keyNorm, valueNorm",
          "uint places, turns, pairs, interleaved");

  /** At picks are the numbers of the wanted rows. */
  static final Struct STAGE = define("StageJob", "Rows input, output", "Norm norm", "uint picks");

  static final Struct PRODUCT =
      define(
          "ProductJob",
          "Matrix matrix",
          "Ending ending",
          "Rows input",
          "uint rows, splits, partials",
          "Grouping grouping",
          "Norm norm");
  static final Struct GATE = define("GateJob", "Rows gate, up", "Ending ending");
  static final Struct ELEMENTWISE =
      define(
          "ElementwiseJob",
          "Rows input, output",
          "Norm norm",
          "uint run, from, onlyNormalises",
          "float scale");

  static final Struct BY_HEAD =
      define("ByHeadJob", "Rows input, output", "uint weights, leading, kept, inputs, outputs");
  static final Struct CLAMP =
      define("ClampJob", "Rows input, output", "float low, high", "uint activation");

  /** The given rows are in the staging buffer, and each ends with a value that is zero for text. */
  static final Struct INJECT = define("InjectJob", "Rows given, output", "uint adds");

  /** At adapters is each row's, or zero. */
  static final Struct SHRINK =
      define("ShrinkJob", "Rows input, output", "uint down, adapters, rows", "float epsilon");

  static final Struct TARGET = define("Target", "Rows sums", "uint up");
  static final Struct EXPAND =
      define(
          "ExpandJob",
          "Target a, b, c",
          "Rows shrunk",
          "uint adapters, rows, together",
          "float scale");
  static final Struct CHOOSE = define("ChooseJob", "Rows logits", "uint choices");
  static final Struct CONVOLVE =
      define(
          "ConvolveJob",
          "Rows input, before, after, output",
          "uint carried, taps, length, activates");
  static final Struct DELTA =
      define(
          "DeltaJob",
          "Rows heads, strengths, decays, gates, output",
          "uint carried, sequences, keys, tiled, rates, biases, skips",
          "Norm norm");
  static final Struct ROUTE =
      define(
          "RouteJob",
          "Rows scores",
          "uint runs, usedRuns",
          "uint used, sigmoids, renormalised, preferences, gains, pairs, groups");
  static final Struct SORT = define("SortJob", "uint pairs, count, used, sources, groups, side");
  static final Struct JOIN =
      define("JoinJob", "Rows results, output", "uint pairs, used, accumulates");
  static final Struct READ = define("ReadJob", "uint pieces");

  /** The rows are a band of a grid's, from firstRow on; the rest means what each operation says. */
  static final Struct CELLS =
      define(
          "CellsJob",
          "Rows input, output",
          "uint count, firstRow",
          "uint inLeading, inLines, inColumns, outLeading, outLines, outColumns",
          "uint a, b, c",
          "float x, y");

  /** The keys' rows start at keysAt, and each group of queries sees so many of them. */
  static final Struct SPANS = define("SpansJob", "Rows packed", "uint keysAt, queries, keys");

  static final Struct PACK =
      define(
          "PackJob",
          "Matrix matrix",
          "uint firstPanel, panelStep, pairs",
          "uint source, rows, rowBytes, blockBytes",
          "uint table, flip, subFlip, subOffset, scaleAt, biasAt, exponentScale");

  private Abi() {}

  private static Struct define(String name, String... declarations) {
    ALL.add(new Struct(name, ALL, declarations));
    return ALL.getLast();
  }
}
