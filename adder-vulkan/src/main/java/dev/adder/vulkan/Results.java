package dev.adder.vulkan;

import static org.lwjgl.vulkan.VK10.VK_ERROR_DEVICE_LOST;
import static org.lwjgl.vulkan.VK10.VK_ERROR_OUT_OF_DEVICE_MEMORY;
import static org.lwjgl.vulkan.VK10.VK_ERROR_OUT_OF_HOST_MEMORY;
import static org.lwjgl.vulkan.VK10.VK_ERROR_TOO_MANY_OBJECTS;
import static org.lwjgl.vulkan.VK10.VK_SUCCESS;

import dev.adder.Status;

/** Turns Vulkan's result codes into errors. */
final class Results {
  private Results() {}

  static void check(int result, String doing) {
    if (result >= VK_SUCCESS) return;
    throw switch (result) {
      case VK_ERROR_DEVICE_LOST ->
          Status.DEVICE_ERROR.error(
              "The GPU was lost while %s: its driver reset it, or it was unplugged. Load the model"
                  + " again, with a lower --timeout for shorter steps, or use --device cpu.",
              doing);
      case VK_ERROR_OUT_OF_DEVICE_MEMORY, VK_ERROR_OUT_OF_HOST_MEMORY, VK_ERROR_TOO_MANY_OBJECTS ->
          Status.OUT_OF_MEMORY.error(
              "The Vulkan driver ran out of memory while %s. Close other programs, or lower"
                  + " --context.",
              doing);
      default ->
          Status.DEVICE_ERROR.error(
              "The Vulkan driver failed with code %d while %s. Update it, or use --device cpu.",
              result, doing);
    };
  }
}
