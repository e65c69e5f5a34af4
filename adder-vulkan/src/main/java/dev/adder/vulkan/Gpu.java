package dev.adder.vulkan;

import static dev.adder.vulkan.Results.check;
import static org.lwjgl.vulkan.VK10.VK_BUFFER_USAGE_STORAGE_BUFFER_BIT;
import static org.lwjgl.vulkan.VK10.VK_BUFFER_USAGE_TRANSFER_DST_BIT;
import static org.lwjgl.vulkan.VK10.VK_BUFFER_USAGE_TRANSFER_SRC_BIT;
import static org.lwjgl.vulkan.VK10.VK_WHOLE_SIZE;
import static org.lwjgl.vulkan.VK10.vkAllocateMemory;
import static org.lwjgl.vulkan.VK10.vkBindBufferMemory;
import static org.lwjgl.vulkan.VK10.vkCreateBuffer;
import static org.lwjgl.vulkan.VK10.vkCreateDevice;
import static org.lwjgl.vulkan.VK10.vkDestroyBuffer;
import static org.lwjgl.vulkan.VK10.vkDestroyDevice;
import static org.lwjgl.vulkan.VK10.vkFreeMemory;
import static org.lwjgl.vulkan.VK10.vkGetBufferMemoryRequirements;
import static org.lwjgl.vulkan.VK10.vkMapMemory;

import dev.adder.AdderException;
import dev.adder.io.Sizes;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.nio.LongBuffer;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.LongConsumer;
import java.util.function.ToIntBiFunction;
import org.lwjgl.PointerBuffer;
import org.lwjgl.system.MemoryStack;
import org.lwjgl.vulkan.VkBufferCreateInfo;
import org.lwjgl.vulkan.VkDevice;
import org.lwjgl.vulkan.VkDeviceCreateInfo;
import org.lwjgl.vulkan.VkDeviceQueueCreateInfo;
import org.lwjgl.vulkan.VkMemoryAllocateInfo;
import org.lwjgl.vulkan.VkMemoryRequirements;

/**
 * A logical device and all that is made on it, which closing destroys. One thread uses it at a
 * time.
 */
final class Gpu {
  /** A buffer with memory of its own. */
  record Storage(long buffer, long memory, long bytes) {}

  /** A buffer that the host reads and writes. */
  record Mapped(Storage storage, MemorySegment bytes) {}

  final Card card;
  final VkDevice device;
  private final Heaps heaps;
  private final Set<Storage> storages = new HashSet<>();
  private final Deque<Runnable> endings = new ArrayDeque<>();
  private final Arena mappings = Arena.ofShared();
  private boolean hung;

  Gpu(Card card) {
    this.card = card;
    heaps = new Heaps(card);
    try (MemoryStack stack = MemoryStack.stackPush()) {
      VkDeviceQueueCreateInfo.Buffer queues =
          VkDeviceQueueCreateInfo.calloc(1, stack)
              .sType$Default()
              .queueFamilyIndex(card.family())
              .pQueuePriorities(stack.floats(0.5f));
      VkDeviceCreateInfo info =
          new Features(card.handle(), card.extensions(), stack)
              .request(
                  card.traits(),
                  VkDeviceCreateInfo.calloc(stack).sType$Default().pQueueCreateInfos(queues));
      PointerBuffer handle = stack.mallocPointer(1);
      check(vkCreateDevice(card.handle(), info, null, handle), "opening the device");
      device = new VkDevice(handle.get(0), card.handle(), info);
    }
  }

  /** Makes an object that lasts until the device is closed. */
  long make(String doing, ToIntBiFunction<MemoryStack, LongBuffer> create, LongConsumer destroy) {
    long handle = handle(doing, create);
    endings.push(() -> destroy.accept(handle));
    return handle;
  }

  /** Returns the handle that a call writes. */
  static long handle(String doing, ToIntBiFunction<MemoryStack, LongBuffer> create) {
    try (MemoryStack stack = MemoryStack.stackPush()) {
      LongBuffer handle = stack.mallocLong(1);
      check(create.applyAsInt(stack, handle), doing);
      return handle.get(0);
    }
  }

  long freeMemory() {
    return heaps.free(storages.stream().mapToLong(Storage::bytes).sum());
  }

  Storage allocate(long bytes) {
    return allocate(bytes, false);
  }

  @SuppressWarnings("restricted")
  Mapped map(long bytes) {
    Storage storage = allocate(bytes, true);
    try (MemoryStack stack = MemoryStack.stackPush()) {
      PointerBuffer address = stack.mallocPointer(1);
      check(vkMapMemory(device, storage.memory, 0, VK_WHOLE_SIZE, 0, address), "mapping a buffer");
      return new Mapped(
          storage, MemorySegment.ofAddress(address.get(0)).reinterpret(bytes, mappings, null));
    }
  }

  void free(Storage storage) {
    if (!storages.remove(storage)) return;
    vkDestroyBuffer(device, storage.buffer, null);
    vkFreeMemory(device, storage.memory, null);
  }

  /** Says whether work is stuck, so that any call which waits for the device would be too. */
  boolean isHung() {
    return hung;
  }

  void abandon() {
    hung = true;
  }

  void close() {
    if (!hung && mappings.scope().isAlive()) destroy();
  }

  void destroy() {
    mappings.close();
    endings.forEach(Runnable::run);
    List.copyOf(storages).forEach(this::free);
    vkDestroyDevice(device, null);
  }

  private Storage allocate(long bytes, boolean mapped) {
    long buffer =
        handle(
            "making a buffer",
            (stack, out) ->
                vkCreateBuffer(
                    device,
                    VkBufferCreateInfo.calloc(stack)
                        .sType$Default()
                        .size(bytes)
                        .usage(
                            VK_BUFFER_USAGE_STORAGE_BUFFER_BIT
                                | VK_BUFFER_USAGE_TRANSFER_SRC_BIT
                                | VK_BUFFER_USAGE_TRANSFER_DST_BIT),
                    null,
                    out));
    long memory;
    try {
      memory =
          handle(
              "allocating " + Sizes.megabytes(bytes),
              (stack, out) -> {
                VkMemoryRequirements needs = VkMemoryRequirements.calloc(stack);
                vkGetBufferMemoryRequirements(device, buffer, needs);
                return vkAllocateMemory(
                    device,
                    VkMemoryAllocateInfo.calloc(stack)
                        .sType$Default()
                        .allocationSize(needs.size())
                        .memoryTypeIndex(heaps.type(needs.memoryTypeBits(), mapped)),
                    null,
                    out);
              });
    } catch (AdderException refusal) {
      vkDestroyBuffer(device, buffer, null);
      throw refusal;
    }
    var storage = new Storage(buffer, memory, bytes);
    storages.add(storage);
    check(vkBindBufferMemory(device, buffer, memory, 0), "giving a buffer its memory");
    return storage;
  }
}
