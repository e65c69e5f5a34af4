package dev.adder.vulkan;

/** Uses only what Vulkan 1.1 promises. */
class PortableKernelsTest extends VulkanConformance {
  @Override
  String inSoftware() {
    return "(?!everyRun|longPrompts|halvesAnd).*";
  }

  @Override
  Traits adjust(Traits traits) {
    return traits.portable();
  }
}
