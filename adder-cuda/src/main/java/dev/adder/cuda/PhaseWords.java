package dev.adder.cuda;

import dev.adder.backend.Struct;
import java.util.HashMap;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.function.IntSupplier;

/**
 * The words that tell one of the megakernel's phases where its weights and buffers are. The first
 * is its kind.
 */
final class PhaseWords {
  static final int COUNT = 32;
  static final int PRODUCT_WORDS = 8;
  static final int MOST_PRODUCTS = COUNT / PRODUCT_WORDS - 1;

  /** A word's name, which the kernels know too. */
  interface Word {
    int ordinal();

    /** Returns where the first word of its enum lies. */
    default int first() {
      return 1 + Common.values().length;
    }
  }

  /** Those of any phase that reads one buffer and writes another. */
  enum Common implements Word {
    INPUT,
    NORM_WEIGHT,
    NORM_BIAS,
    EPSILON,
    OUTPUT;

    @Override
    public int first() {
      return 1;
    }
  }

  /** Those of a product, which start at {@link #PRODUCT_WORDS} times one more than its number. */
  enum Product implements Word {
    WEIGHT,
    FACTOR,
    BIAS,
    DESTINATION,
    SCALE;

    @Override
    public int first() {
      return 0;
    }
  }

  /** Those of an expansion's target, which lie where a product's would. */
  enum Target implements Word {
    UP,
    SUMS,
    RESULT,
    RESULT_SCALE;

    @Override
    public int first() {
      return 0;
    }
  }

  enum Shrink implements Word {
    DOWN
  }

  enum Embed implements Word {
    TOKEN_TABLE,
    POSITION_TABLE,
    TABLE_SCALE
  }

  enum Transfer implements Word {
    ROWS_AT
  }

  enum Attention implements Word {
    QUERIES,
    KEYS,
    VALUES,
    PARTIALS,
    ATTENDED,
    KV_SLOT,
    WINDOW,
    SCORE_SCALE,
    QUERY_NORM,
    KEY_NORM,
    HEAD_EPSILON,
    VALUE_NORM,
    SINK_SCORES,
    FIRST_PAGE
  }

  enum Experts implements Word {
    SCORES,
    INNERS,
    GATES,
    UPS,
    DOWNS,
    GATE_BIASES,
    UP_BIASES,
    DOWN_BIASES,
    PREFERENCES,
    GAINS
  }

  enum Elementwise implements Word {
    PREVIOUS,
    SUM_SCALE,
    FACTORS_FROM
  }

  enum HeadLinear implements Word {
    HEAD_WEIGHTS
  }

  enum Clamp implements Word {
    LOW,
    HIGH
  }

  enum Convolve implements Word {
    BEFORE,
    AFTER,
    WEIGHTS,
    STATE
  }

  enum Delta implements Word {
    STRENGTHS,
    DECAYS,
    GATES,
    STATE,
    RATES,
    SKIPS,
    BIASES
  }

  // A channel's word is known only once every phase has been planned.
  private final Map<Integer, IntSupplier> words = new HashMap<>();

  static String header() {
    return "constexpr int PHASE_WORDS = "
        + COUNT
        + ", PRODUCT_WORDS = "
        + PRODUCT_WORDS
        + ";\n"
        + macro(Common.values())
        + macro(Product.values())
        + macro(Target.values())
        + macro(Shrink.values())
        + macro(Embed.values())
        + macro(Transfer.values())
        + macro(Attention.values())
        + macro(Experts.values())
        + macro(Elementwise.values())
        + macro(Clamp.values())
        + macro(HeadLinear.values())
        + macro(Convolve.values())
        + macro(Delta.values());
  }

  private static <W extends Enum<W> & Word> String macro(W[] all) {
    return "#define WORDS_OF_"
        + all[0].getDeclaringClass().getSimpleName().toUpperCase(Locale.ROOT)
        + " "
        + Struct.constants("", all[0].first(), all)
        + "\n";
  }

  PhaseWords put(Word word, IntSupplier value) {
    return put(word.first() + word.ordinal(), value);
  }

  /** Puts a place in the arena. */
  PhaseWords at(Word word, long offset) {
    return put(word, () -> Math.toIntExact(offset / Layout.ALIGNMENT));
  }

  PhaseWords number(Word word, float value) {
    return put(word, () -> Float.floatToRawIntBits(value));
  }

  void addProduct(int number, PhaseWords product) {
    product.words.forEach((index, value) -> put(PRODUCT_WORDS * (number + 1) + index, value));
  }

  private PhaseWords put(int index, IntSupplier value) {
    words.put(Objects.checkIndex(index, COUNT), value);
    return this;
  }

  void write(int[] into, int from) {
    words.forEach((index, value) -> into[from + index] = value.getAsInt());
  }
}
