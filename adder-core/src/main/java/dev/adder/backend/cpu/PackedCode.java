package dev.adder.backend.cpu;

import static dev.adder.backend.cpu.Allocations.ALL;
import static dev.adder.backend.cpu.Panels.ROWS;
import static java.lang.foreign.ValueLayout.JAVA_INT_UNALIGNED;
import static java.lang.foreign.ValueLayout.JAVA_SHORT_UNALIGNED;

import dev.adder.tensor.BlockLayout;
import dev.adder.tensor.WeightFormat;

/**
 * Where a {@link BlockLayout.Code} is in a run of packed blocks: the bytes up to the first row's
 * unit for each of its fields, and the field's place in that unit.
 */
record PackedCode(
    int low,
    int lowShift,
    int lowMask,
    int high,
    int highShift,
    int highMask,
    boolean lowIsNarrow,
    boolean highIsNarrow,
    int lowWidth,
    int flip,
    int offset) {
  static PackedCode of(WeightFormat format, int block, BlockLayout.Code code) {
    Panels panels = Panels.of(format);
    int start = block * format.blockBytes();
    BlockLayout.Bits low = code.low();
    // An absent field is read where the other is, and masked away.
    BlockLayout.Bits high = code.high().width() == 0 ? low : code.high();
    return new PackedCode(
        (start + panels.unitStart(low.at())) * ROWS,
        (low.at() - panels.unitStart(low.at())) * 8 + low.shift(),
        (1 << low.width()) - 1,
        (start + panels.unitStart(high.at())) * ROWS,
        (high.at() - panels.unitStart(high.at())) * 8 + high.shift(),
        (1 << code.high().width()) - 1,
        panels.unitSize(low.at()) < 4,
        panels.unitSize(high.at()) < 4,
        low.width(),
        code.flip(),
        code.offset());
  }

  int read(long blocks, int row) {
    int lows = unit(blocks + low, row, lowIsNarrow);
    int highs = unit(blocks + high, row, highIsNarrow);
    return ((((lows >>> lowShift) & lowMask) | ((highs >>> highShift) & highMask) << lowWidth)
            ^ flip)
        - offset;
  }

  private static int unit(long first, int row, boolean isNarrow) {
    return isNarrow
        ? ALL.get(JAVA_SHORT_UNALIGNED, first + 2L * row)
        : ALL.get(JAVA_INT_UNALIGNED, first + 4L * row);
  }
}
