package dev.adder.vulkan;

import dev.adder.tensor.WeightFormat;

/**
 * What decides the kernels and the sizes of buffers on a device.
 *
 * @param range the largest buffer that a kernel can be given
 * @param subgroup the size that subgroups are pinned to, or zero to use only what Vulkan 1.1
 *     promises
 * @param dots whether quantised weights are multiplied by integer dot products
 * @param tile the side of a cooperative matrix of F16, or zero
 * @param bf16Tiles whether there are such matrices of BF16 too
 * @param slowestRate the multiplications a nanosecond that even a slow device of its kind does
 */
record Traits(
    long range, int subgroup, boolean dots, int tile, boolean bf16Tiles, double slowestRate) {
  /** Offsets stay positive in Java's integers. */
  static final long WIDEST_RANGE = (1L << 31) - 256;

  /** The workgroups along each axis that every device can dispatch. */
  static final int MOST_GROUPS = 65_535;

  /** For planning without a device. */
  static final Traits USUAL = new Traits(WIDEST_RANGE, 32, true, 0, false, 50);

  /** Applies the switches for measuring, and for getting round a driver's faults. */
  Traits switched() {
    if (Boolean.getBoolean("adder.vulkan.portable")) return portable();
    return Boolean.getBoolean("adder.vulkan.noMatrices") ? withoutMatrices(dots) : this;
  }

  Traits portable() {
    return new Traits(range, 0, false, 0, false, slowestRate);
  }

  Traits withoutMatrices(boolean withDots) {
    return new Traits(range, subgroup, withDots, 0, false, slowestRate);
  }

  /** Returns the threads of a workgroup in the kernels that come in two widths. */
  int threads() {
    return subgroup == 0 ? 128 : 256;
  }

  String widest(String kernel) {
    return subgroup == 0 ? kernel : kernel + "-wide";
  }

  /**
   * Says whether cooperative matrices take a format's values without rounding them further than
   * F16.
   */
  boolean hasTilesFor(WeightFormat format) {
    return tile > 0 && format != WeightFormat.F32 && (format != WeightFormat.BF16 || bf16Tiles);
  }

  String withTiles(String kernel, WeightFormat format) {
    return kernel + "-" + tile + (format == WeightFormat.BF16 ? "-bf16" : "");
  }

  String summary() {
    return subgroup == 0
        ? "portable kernels"
        : "subgroups of "
            + subgroup
            + (dots ? ", integer dots" : "")
            + (tile > 0 ? ", cooperative matrices" : "");
  }
}
