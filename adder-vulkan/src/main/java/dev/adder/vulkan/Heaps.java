package dev.adder.vulkan;

import static org.lwjgl.vulkan.EXTMemoryBudget.VK_EXT_MEMORY_BUDGET_EXTENSION_NAME;
import static org.lwjgl.vulkan.VK10.VK_MEMORY_HEAP_DEVICE_LOCAL_BIT;
import static org.lwjgl.vulkan.VK10.VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
import static org.lwjgl.vulkan.VK10.VK_MEMORY_PROPERTY_HOST_CACHED_BIT;
import static org.lwjgl.vulkan.VK10.VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
import static org.lwjgl.vulkan.VK10.VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT;
import static org.lwjgl.vulkan.VK10.vkGetPhysicalDeviceMemoryProperties;
import static org.lwjgl.vulkan.VK11.vkGetPhysicalDeviceMemoryProperties2;

import dev.adder.Settings;
import dev.adder.Status;
import dev.adder.backend.HostMemory;
import dev.adder.backend.MemoryBudget;
import java.util.Comparator;
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;
import org.lwjgl.system.MemoryStack;
import org.lwjgl.vulkan.VkPhysicalDeviceMemoryBudgetPropertiesEXT;
import org.lwjgl.vulkan.VkPhysicalDeviceMemoryProperties;
import org.lwjgl.vulkan.VkPhysicalDeviceMemoryProperties2;

/** A device's kinds of memory. */
record Heaps(Card card) {
  private static final int MAPPABLE =
      VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  private static final int ORDINARY =
      MAPPABLE | VK_MEMORY_PROPERTY_HOST_CACHED_BIT | VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
  private static final long FULL_RESERVE = 1L << 30;

  /** Returns the size of the heap that a model goes to. */
  long size() {
    try (MemoryStack stack = MemoryStack.stackPush()) {
      VkPhysicalDeviceMemoryProperties memory = properties(stack);
      return memory.memoryHeaps(mainHeap(memory)).size();
    }
  }

  /** Returns the bytes free there. A driver that does not say is taken to hold only our own. */
  long free(long own) {
    long free = size() - own;
    if (card.extensions().contains(VK_EXT_MEMORY_BUDGET_EXTENSION_NAME)) {
      try (MemoryStack stack = MemoryStack.stackPush()) {
        var budget = VkPhysicalDeviceMemoryBudgetPropertiesEXT.calloc(stack).sType$Default();
        var all = VkPhysicalDeviceMemoryProperties2.calloc(stack).sType$Default().pNext(budget);
        vkGetPhysicalDeviceMemoryProperties2(card.handle(), all);
        int heap = mainHeap(all.memoryProperties());
        free = Math.min(free, budget.heapBudget(heap) - budget.heapUsage(heap));
      }
    }
    // Memory that the host shares must leave the host its own reserve.
    if (card.isUnified())
      free = Math.min(free, HostMemory.now().budget(Settings.defaults()).room() + reserve());
    return Math.max(0, free);
  }

  MemoryBudget budget(Settings settings) {
    return new MemoryBudget("GPU memory", free(0), reserve(), settings);
  }

  /** Picks among some types, for a buffer that the host maps or for one in the main heap. */
  int type(int allowed, boolean mapped) {
    try (MemoryStack stack = MemoryStack.stackPush()) {
      VkPhysicalDeviceMemoryProperties memory = properties(stack);
      int heap = mainHeap(memory);
      IntUnaryOperator flags = type -> memory.memoryTypes(type).propertyFlags();
      // Among equals, Vulkan lists the fastest first.
      return IntStream.range(0, memory.memoryTypeCount())
          .filter(type -> (allowed >> type & 1) != 0 && (flags.applyAsInt(type) & ~ORDINARY) == 0)
          .filter(type -> !mapped || (flags.applyAsInt(type) & MAPPABLE) == MAPPABLE)
          .boxed()
          .min(
              Comparator.comparing(
                  type ->
                      mapped
                          ? (flags.applyAsInt(type) & VK_MEMORY_PROPERTY_HOST_CACHED_BIT) == 0
                          : memory.memoryTypes(type).heapIndex() != heap))
          .orElseThrow(
              () ->
                  Status.UNSUPPORTED.error(
                      "The %s has no memory for buffers. Use --device cpu.", card.name()));
    }
  }

  private long reserve() {
    return Math.min(FULL_RESERVE, size() / 8);
  }

  // An integrated GPU may call only a small part of the RAM its own, though all is as fast.
  private int mainHeap(VkPhysicalDeviceMemoryProperties memory) {
    return IntStream.range(0, memory.memoryHeapCount())
        .filter(
            heap ->
                card.isUnified()
                    || (memory.memoryHeaps(heap).flags() & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) != 0)
        .boxed()
        .max(Comparator.comparing(heap -> memory.memoryHeaps(heap).size()))
        .orElse(0);
  }

  private VkPhysicalDeviceMemoryProperties properties(MemoryStack stack) {
    VkPhysicalDeviceMemoryProperties memory = VkPhysicalDeviceMemoryProperties.calloc(stack);
    vkGetPhysicalDeviceMemoryProperties(card.handle(), memory);
    return memory;
  }
}
