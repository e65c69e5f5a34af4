package dev.adder.vulkan;

/** Uses subgroups and integer dot products, accelerated or not, but no cooperative matrices. */
class DotKernelsTest extends VulkanConformance {
  @Override Traits adjust(Traits traits) { return traits.withoutMatrices(traits.subgroup() > 0); }
}
