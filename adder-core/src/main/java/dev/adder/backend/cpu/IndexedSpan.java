package dev.adder.backend.cpu;

import dev.adder.tensor.BlockLayout;
import dev.adder.tensor.IndexedLayout;
import dev.adder.tensor.WeightFormat;
import java.util.List;

/** Unpacks a panel's block of an IQ format for the Vector API's kernels, a row at a time. */
final class IndexedSpan {
  private final IndexedLayout layout;
  private final PackedCode[] indices;
  private final PackedCode[] signs;
  private final PackedCode[] subScales;
  private final PackedCode[] scale;

  IndexedSpan(WeightFormat format) {
    layout = IndexedLayout.of(format);
    indices = packed(format, layout.indices());
    signs = packed(format, layout.signs());
    subScales = packed(format, layout.subScales());
    scale =
        packed(
            format,
            layout.scale().stream()
                .map(part -> new BlockLayout.Code(part, new BlockLayout.Bits(0, 0, 0), 0, 0))
                .toList());
  }

  /** Writes each weight's level into a tile of {@link VectorCodeTile}. */
  void levels(long span, float[] tile) {
    byte[] digits = layout.codebook().digits();
    int width = layout.codebook().width();
    for (int at = 0; at < IndexedLayout.WEIGHTS; at += width) {
      for (int row = 0; row < Panels.ROWS; row++) {
        int entry = width * indices[at / width].read(span, row);
        int own = layout.allSigns(signs[at / 8].read(span, row));
        int place = VectorCodeTile.place(at, row) + row % VectorProducts.LANES;
        for (int i = 0; i < width; i++, place += 2 * VectorProducts.LANES)
          tile[place] = layout.level(digits[entry + i], own, (at + i) % 8);
      }
    }
  }

  /** Writes the scales as {@code [group][row]}. */
  void scales(long span, float[] out) {
    int step = layout.groupWeights() / BlockLayout.SUB_BLOCK;
    for (int row = 0; row < Panels.ROWS; row++) {
      int bits = 0;
      for (int i = scale.length - 1; i >= 0; i--)
        bits = bits << scale[i].lowWidth() | scale[i].read(span, row);
      for (int part = 0; part < subScales.length; part += step)
        out[part / step * Panels.ROWS + row] = layout.scale(bits, subScales[part].read(span, row));
    }
  }

  private static PackedCode[] packed(WeightFormat format, List<BlockLayout.Code> codes) {
    return codes.stream().map(code -> PackedCode.of(format, 0, code)).toArray(PackedCode[]::new);
  }
}
