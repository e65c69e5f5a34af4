package dev.adder.vulkan;

/** Uses what the device would, with cooperative matrices if it has them. */
class OwnKernelsTest extends VulkanConformance {
  @Override Traits adjust(Traits traits) { return traits; }
}
