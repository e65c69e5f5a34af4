package dev.adder.vulkan;

import dev.adder.tensor.WeightFormat;
import java.util.List;

/** Uses what the device would, with cooperative matrices if it has them. */
class OwnKernelsTest extends VulkanConformance {
  @Override
  String inSoftware() {
    return "(everyFormat|longPrompts|manySequences).*";
  }

  @Override
  protected boolean fillsPages() {
    return true;
  }

  @Override
  protected List<WeightFormat> formats() {
    return Devices.isSoftware()
        ? List.of(WeightFormat.F16, WeightFormat.Q5_0, WeightFormat.IQ2_S)
        : super.formats();
  }

  @Override
  Traits adjust(Traits traits) {
    return traits;
  }
}
