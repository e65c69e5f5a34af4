package dev.adder.vulkan;

import dev.adder.tensor.WeightFormat;
import java.util.List;

/** Uses subgroups and integer dot products, accelerated or not, but no cooperative matrices. */
class DotKernelsTest extends VulkanConformance {
  @Override
  String inSoftware() {
    return "everyFormat.*";
  }

  @Override
  protected List<WeightFormat> formats() {
    return super.formats().stream().filter(WeightFormat::isQuantised).toList();
  }

  @Override
  Traits adjust(Traits traits) {
    return traits.withoutMatrices(traits.subgroup() > 0);
  }
}
