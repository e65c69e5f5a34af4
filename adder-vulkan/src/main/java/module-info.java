import org.jspecify.annotations.NullMarked;

/** Adder's back end for any GPU with a Vulkan driver. Core finds it; it has no API of its own. */
@NullMarked
module dev.adder.vulkan {
  requires dev.adder;
  requires org.lwjgl.vulkan;

  provides dev.adder.backend.Backend with
      dev.adder.vulkan.VulkanBackend;
}
