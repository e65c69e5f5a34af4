package dev.adder.backend.cpu;

import static dev.adder.backend.cpu.Allocations.ALL;
import static dev.adder.backend.cpu.Panels.ROWS;
import static dev.adder.backend.cpu.VectorProducts.INTS;
import static dev.adder.backend.cpu.VectorProducts.LANES;
import static dev.adder.backend.cpu.VectorProducts.ORDER;
import static dev.adder.backend.cpu.VectorScales.SPAN;
import static dev.adder.tensor.BlockLayout.SUB_BLOCK;
import static jdk.incubator.vector.VectorOperators.ASHR;
import static jdk.incubator.vector.VectorOperators.I2F;
import static jdk.incubator.vector.VectorOperators.LSHL;
import static jdk.incubator.vector.VectorOperators.LSHR;
import static jdk.incubator.vector.VectorOperators.XOR;

import java.util.ArrayList;
import java.util.stream.IntStream;
import jdk.incubator.vector.IntVector;
import jdk.incubator.vector.ShortVector;
import jdk.incubator.vector.VectorSpecies;

/**
 * Multiplies a span's codes, straight from their panel, by one token's. The Vector API has no dot
 * products of bytes, so a row's word is two 16-bit lanes. It serves one thread.
 */
final class VectorShortDots {
  private static final VectorSpecies<Short> SHORTS = INTS.withLanes(short.class);
  private static final short NIBBLE = 15;
  private static final short BYTE = 255;
  private static final int NEXT = 4 * LANES;
  // Where the odd columns' inputs start, after the even ones'.
  private static final int ODD = RoundedInput.word(SPAN);

  /** Four columns of two vectors of rows: where their fields, their inputs and their sum are. */
  private record Word(int low, int lowShift, int high, int highShift, int input, int sum) {}

  private final PackedCode code;
  private final Word[] words;
  // How many columns after a byte's low nibble its high one counts, or zero for other codes.
  private final int partner;
  private final int[] x = new int[2 * ODD];
  private final int[] sums = new int[SPAN / SUB_BLOCK * ROWS];

  /** Takes a span's codes, of which each four must lie in the bytes of one word. */
  VectorShortDots(PackedCode[] codes) {
    code = codes[0];
    partner =
        code.lowWidth() != 4 || code.highMask() != 0
            ? 0
            : IntStream.range(0, SPAN)
                .filter(i -> codes[i].lowShift() == 4)
                .findFirst()
                .orElseThrow();
    var list = new ArrayList<Word>();
    for (int first = 0; first < SPAN; first += SUB_BLOCK) {
      if (partner > 0 && codes[first].lowShift() > 0) continue;
      for (int row = 0; row < ROWS; row += 2 * LANES) {
        for (int column = first; column < first + SUB_BLOCK; column += 4) {
          PackedCode own = codes[column];
          list.add(
              new Word(
                  own.low() + 4 * row,
                  own.lowShift(),
                  own.high() + 4 * row,
                  own.highShift(),
                  RoundedInput.word(column),
                  first / SUB_BLOCK * ROWS + row));
        }
      }
    }
    words = list.toArray(Word[]::new);
  }

  /** Returns what must still be taken from each code. */
  int offset() {
    return partner > 0 ? code.offset() : 0;
  }

  /** Writes the product of each 16 columns to {@code dots[sixteen][row]}. */
  void multiply(long span, int columns, int[] input, float[] dots) {
    for (int i = 0; i < ODD; i += LANES) {
      ShortVector pairs = IntVector.fromArray(INTS, input, i).reinterpretAsShorts();
      pairs.lanewise(LSHL, 8).lanewise(ASHR, 8).reinterpretAsInts().intoArray(x, i);
      pairs.lanewise(ASHR, 8).reinterpretAsInts().intoArray(x, ODD + i);
    }
    int count = words.length * columns / SPAN;
    if (code.lowWidth() == 8) {
      bytes(span, count, dots);
      return;
    }
    if (partner > 0) nibbles(span, count);
    else fields(span, count);
    for (int i = 0; i < columns / SUB_BLOCK * ROWS; i += LANES) {
      IntVector pairs = IntVector.fromArray(INTS, sums, i);
      pairs
          .lanewise(LSHL, 16)
          .lanewise(ASHR, 16)
          .add(pairs.lanewise(ASHR, 16))
          .convert(I2F, 0)
          .reinterpretAsFloats()
          .intoArray(dots, i);
    }
  }

  private void nibbles(long span, int count) {
    int later = RoundedInput.word(partner);
    int below = partner / SUB_BLOCK * ROWS;
    ShortVector lowA = ShortVector.zero(SHORTS);
    ShortVector lowB = lowA;
    ShortVector highA = lowA;
    ShortVector highB = lowA;
    for (int i = 0; i < count; i++) {
      Word word = words[i];
      ShortVector a = ShortVector.fromMemorySegment(SHORTS, ALL, span + word.low, ORDER);
      ShortVector b = ShortVector.fromMemorySegment(SHORTS, ALL, span + word.low + NEXT, ORDER);
      ShortVector even = IntVector.broadcast(INTS, x[word.input]).reinterpretAsShorts();
      ShortVector odd = IntVector.broadcast(INTS, x[word.input + ODD]).reinterpretAsShorts();
      lowA = a.and(NIBBLE).mul(even).add(a.lanewise(LSHR, 8).and(NIBBLE).mul(odd)).add(lowA);
      lowB = b.and(NIBBLE).mul(even).add(b.lanewise(LSHR, 8).and(NIBBLE).mul(odd)).add(lowB);
      even = IntVector.broadcast(INTS, x[word.input + later]).reinterpretAsShorts();
      odd = IntVector.broadcast(INTS, x[word.input + later + ODD]).reinterpretAsShorts();
      highA =
          a.lanewise(LSHR, 4).and(NIBBLE).mul(even).add(a.lanewise(LSHR, 12).mul(odd)).add(highA);
      highB =
          b.lanewise(LSHR, 4).and(NIBBLE).mul(even).add(b.lanewise(LSHR, 12).mul(odd)).add(highB);
      if ((i & 3) < 3) continue;
      lowA.reinterpretAsInts().intoArray(sums, word.sum);
      lowB.reinterpretAsInts().intoArray(sums, word.sum + LANES);
      highA.reinterpretAsInts().intoArray(sums, word.sum + below);
      highB.reinterpretAsInts().intoArray(sums, word.sum + below + LANES);
      lowA = lowB = highA = highB = ShortVector.zero(SHORTS);
    }
  }

  // With their offset taken away, eight products of the widest of these codes sum within 16 bits.
  private void fields(long span, int count) {
    int width = code.lowWidth();
    ShortVector low = ShortVector.broadcast(SHORTS, (short) (0x101 * code.lowMask()));
    ShortVector high = ShortVector.broadcast(SHORTS, (short) (0x101 * code.highMask()));
    ShortVector offset = ShortVector.broadcast(SHORTS, (short) code.offset());
    ShortVector sumA = ShortVector.zero(SHORTS);
    ShortVector sumB = sumA;
    for (int i = 0; i < count; i++) {
      Word word = words[i];
      ShortVector a = ShortVector.fromMemorySegment(SHORTS, ALL, span + word.high, ORDER);
      ShortVector b = ShortVector.fromMemorySegment(SHORTS, ALL, span + word.high + NEXT, ORDER);
      a = a.lanewise(LSHR, word.highShift).and(high).lanewise(LSHL, width);
      b = b.lanewise(LSHR, word.highShift).and(high).lanewise(LSHL, width);
      a =
          ShortVector.fromMemorySegment(SHORTS, ALL, span + word.low, ORDER)
              .lanewise(LSHR, word.lowShift)
              .and(low)
              .or(a);
      b =
          ShortVector.fromMemorySegment(SHORTS, ALL, span + word.low + NEXT, ORDER)
              .lanewise(LSHR, word.lowShift)
              .and(low)
              .or(b);
      ShortVector even = IntVector.broadcast(INTS, x[word.input]).reinterpretAsShorts();
      ShortVector odd = IntVector.broadcast(INTS, x[word.input + ODD]).reinterpretAsShorts();
      sumA =
          a.and(BYTE).sub(offset).mul(even).add(a.lanewise(LSHR, 8).sub(offset).mul(odd)).add(sumA);
      sumB =
          b.and(BYTE).sub(offset).mul(even).add(b.lanewise(LSHR, 8).sub(offset).mul(odd)).add(sumB);
      if ((i & 3) < 3) continue;
      sumA.reinterpretAsInts().intoArray(sums, word.sum);
      sumB.reinterpretAsInts().intoArray(sums, word.sum + LANES);
      sumA = sumB = ShortVector.zero(SHORTS);
    }
  }

  private void bytes(long span, int count, float[] dots) {
    ShortVector flip =
        ShortVector.broadcast(SHORTS, (short) (0x101 * (code.flip() ^ code.offset())));
    IntVector dotA = IntVector.zero(INTS);
    IntVector dotB = dotA;
    for (int i = 0; i < count; i++) {
      Word word = words[i];
      ShortVector a =
          ShortVector.fromMemorySegment(SHORTS, ALL, span + word.low, ORDER).lanewise(XOR, flip);
      ShortVector b =
          ShortVector.fromMemorySegment(SHORTS, ALL, span + word.low + NEXT, ORDER)
              .lanewise(XOR, flip);
      ShortVector even = IntVector.broadcast(INTS, x[word.input]).reinterpretAsShorts();
      ShortVector odd = IntVector.broadcast(INTS, x[word.input + ODD]).reinterpretAsShorts();
      a = a.lanewise(LSHL, 8).lanewise(ASHR, 8).mul(even).add(a.lanewise(ASHR, 8).mul(odd));
      b = b.lanewise(LSHL, 8).lanewise(ASHR, 8).mul(even).add(b.lanewise(ASHR, 8).mul(odd));
      IntVector pairs = a.reinterpretAsInts();
      dotA = pairs.lanewise(LSHL, 16).lanewise(ASHR, 16).add(pairs.lanewise(ASHR, 16)).add(dotA);
      pairs = b.reinterpretAsInts();
      dotB = pairs.lanewise(LSHL, 16).lanewise(ASHR, 16).add(pairs.lanewise(ASHR, 16)).add(dotB);
      if ((i & 3) < 3) continue;
      dotA.convert(I2F, 0).reinterpretAsFloats().intoArray(dots, word.sum);
      dotB.convert(I2F, 0).reinterpretAsFloats().intoArray(dots, word.sum + LANES);
      dotA = dotB = IntVector.zero(INTS);
    }
  }
}
