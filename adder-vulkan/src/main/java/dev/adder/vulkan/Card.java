package dev.adder.vulkan;

import static dev.adder.vulkan.Results.check;
import static org.lwjgl.vulkan.VK10.VK_PHYSICAL_DEVICE_TYPE_CPU;
import static org.lwjgl.vulkan.VK10.VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
import static org.lwjgl.vulkan.VK10.VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU;
import static org.lwjgl.vulkan.VK10.VK_QUEUE_COMPUTE_BIT;
import static org.lwjgl.vulkan.VK10.VK_QUEUE_GRAPHICS_BIT;
import static org.lwjgl.vulkan.VK10.vkEnumerateDeviceExtensionProperties;
import static org.lwjgl.vulkan.VK10.vkGetPhysicalDeviceProperties;
import static org.lwjgl.vulkan.VK10.vkGetPhysicalDeviceQueueFamilyProperties;
import static org.lwjgl.vulkan.VK11.VK_API_VERSION_1_1;

import java.nio.IntBuffer;
import java.util.Comparator;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import org.lwjgl.system.MemoryStack;
import org.lwjgl.vulkan.VkExtensionProperties;
import org.lwjgl.vulkan.VkPhysicalDevice;
import org.lwjgl.vulkan.VkPhysicalDeviceProperties;
import org.lwjgl.vulkan.VkQueueFamilyProperties;

/**
 * A physical device.
 *
 * @param family the queue family to compute on, or -1
 * @param tickNanos the length of a timestamp's tick, or zero if there are no timestamps
 */
record Card(
    VkPhysicalDevice handle,
    String name,
    Kind kind,
    int version,
    int family,
    float tickNanos,
    Set<String> extensions,
    Traits traits) {
  /** Best first. */
  enum Kind {
    DISCRETE,
    OTHER,
    INTEGRATED,
    SOFTWARE
  }

  static Card of(VkPhysicalDevice handle) {
    try (MemoryStack stack = MemoryStack.stackPush()) {
      VkPhysicalDeviceProperties properties = VkPhysicalDeviceProperties.calloc(stack);
      vkGetPhysicalDeviceProperties(handle, properties);
      Kind kind =
          switch (properties.deviceType()) {
            case VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU -> Kind.DISCRETE;
            case VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU -> Kind.INTEGRATED;
            case VK_PHYSICAL_DEVICE_TYPE_CPU -> Kind.SOFTWARE;
            default -> Kind.OTHER;
          };
      VkQueueFamilyProperties.Buffer families = VkQueueFamilyProperties.calloc(32, stack);
      vkGetPhysicalDeviceQueueFamilyProperties(handle, stack.ints(families.capacity()), families);
      // A family without graphics leaves the desktop responsive.
      int family =
          IntStream.range(0, families.capacity())
              .filter(i -> (families.get(i).queueFlags() & VK_QUEUE_COMPUTE_BIT) != 0)
              .boxed()
              .min(Comparator.comparing(i -> families.get(i).queueFlags() & VK_QUEUE_GRAPHICS_BIT))
              .orElse(-1);
      Set<String> extensions = extensions(handle, stack);
      return new Card(
          handle,
          properties.deviceNameString(),
          kind,
          properties.apiVersion(),
          family,
          family < 0 || families.get(family).timestampValidBits() == 0
              ? 0
              : properties.limits().timestampPeriod(),
          extensions,
          properties.apiVersion() < VK_API_VERSION_1_1
              ? Traits.USUAL.portable()
              : new Features(handle, extensions, stack).traits(properties, kind));
    }
  }

  @Nullable String problem() {
    if (version < VK_API_VERSION_1_1) return "its driver is older than Vulkan 1.1; update it";
    return family < 0 ? "it has no queue for computing" : null;
  }

  /** Says whether its memory is the host's. */
  boolean isUnified() {
    return kind == Kind.INTEGRATED || kind == Kind.SOFTWARE;
  }

  Card with(Traits others) {
    return new Card(handle, name, kind, version, family, tickNanos, extensions, others);
  }

  private static Set<String> extensions(VkPhysicalDevice handle, MemoryStack stack) {
    IntBuffer count = stack.ints(0);
    check(
        vkEnumerateDeviceExtensionProperties(handle, (String) null, count, null),
        "listing a device's extensions");
    try (VkExtensionProperties.Buffer all = VkExtensionProperties.calloc(count.get(0))) {
      check(
          vkEnumerateDeviceExtensionProperties(handle, (String) null, count, all),
          "listing a device's extensions");
      return all.stream()
          .map(VkExtensionProperties::extensionNameString)
          .collect(Collectors.toSet());
    }
  }
}
