package dev.adder.vulkan;

import static dev.adder.vulkan.Results.check;
import static org.lwjgl.vulkan.VK10.VK_ACCESS_HOST_READ_BIT;
import static org.lwjgl.vulkan.VK10.VK_ACCESS_SHADER_READ_BIT;
import static org.lwjgl.vulkan.VK10.VK_ACCESS_SHADER_WRITE_BIT;
import static org.lwjgl.vulkan.VK10.VK_ACCESS_TRANSFER_READ_BIT;
import static org.lwjgl.vulkan.VK10.VK_ACCESS_TRANSFER_WRITE_BIT;
import static org.lwjgl.vulkan.VK10.VK_NULL_HANDLE;
import static org.lwjgl.vulkan.VK10.VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT;
import static org.lwjgl.vulkan.VK10.VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT;
import static org.lwjgl.vulkan.VK10.VK_PIPELINE_STAGE_HOST_BIT;
import static org.lwjgl.vulkan.VK10.VK_PIPELINE_STAGE_TRANSFER_BIT;
import static org.lwjgl.vulkan.VK10.VK_QUERY_RESULT_64_BIT;
import static org.lwjgl.vulkan.VK10.VK_QUERY_TYPE_TIMESTAMP;
import static org.lwjgl.vulkan.VK10.VK_WHOLE_SIZE;
import static org.lwjgl.vulkan.VK10.vkAllocateCommandBuffers;
import static org.lwjgl.vulkan.VK10.vkBeginCommandBuffer;
import static org.lwjgl.vulkan.VK10.vkCmdCopyBuffer;
import static org.lwjgl.vulkan.VK10.vkCmdFillBuffer;
import static org.lwjgl.vulkan.VK10.vkCmdPipelineBarrier;
import static org.lwjgl.vulkan.VK10.vkCmdResetQueryPool;
import static org.lwjgl.vulkan.VK10.vkCmdWriteTimestamp;
import static org.lwjgl.vulkan.VK10.vkCreateCommandPool;
import static org.lwjgl.vulkan.VK10.vkCreateQueryPool;
import static org.lwjgl.vulkan.VK10.vkDestroyCommandPool;
import static org.lwjgl.vulkan.VK10.vkDestroyQueryPool;
import static org.lwjgl.vulkan.VK10.vkEndCommandBuffer;
import static org.lwjgl.vulkan.VK10.vkFreeCommandBuffers;
import static org.lwjgl.vulkan.VK10.vkGetQueryPoolResults;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.lwjgl.PointerBuffer;
import org.lwjgl.system.MemoryStack;
import org.lwjgl.vulkan.VkBufferCopy;
import org.lwjgl.vulkan.VkCommandBuffer;
import org.lwjgl.vulkan.VkCommandBufferAllocateInfo;
import org.lwjgl.vulkan.VkCommandBufferBeginInfo;
import org.lwjgl.vulkan.VkCommandPoolCreateInfo;
import org.lwjgl.vulkan.VkMemoryBarrier;
import org.lwjgl.vulkan.VkQueryPoolCreateInfo;

/** Records commands into command buffers that can be run again and again. */
final class Recorder {
  private static final int STAGES =
      VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT;
  private static final int WRITES = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT;
  private static final int ALL = WRITES | VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT;
  private static final int MOST_STAMPS = 8192;

  /** Command buffers to run in order, and what the time after each of their timestamps goes to. */
  record Recording(List<VkCommandBuffer> parts, List<String> labels) {}

  private final Gpu gpu;
  private final Pipelines pipelines;
  private final long pool;
  private final long stamps;

  Recorder(Gpu gpu, Pipelines pipelines) {
    this.gpu = gpu;
    this.pipelines = pipelines;
    pool =
        gpu.make(
            "making a pool of commands",
            (stack, out) ->
                vkCreateCommandPool(
                    gpu.device,
                    VkCommandPoolCreateInfo.calloc(stack)
                        .sType$Default()
                        .queueFamilyIndex(gpu.card.family()),
                    null,
                    out),
            handle -> vkDestroyCommandPool(gpu.device, handle, null));
    stamps =
        !Boolean.getBoolean("adder.profile") || gpu.card.tickNanos() == 0
            ? VK_NULL_HANDLE
            : gpu.make(
                "making timestamps",
                (stack, out) ->
                    vkCreateQueryPool(
                        gpu.device,
                        VkQueryPoolCreateInfo.calloc(stack)
                            .sType$Default()
                            .queryType(VK_QUERY_TYPE_TIMESTAMP)
                            .queryCount(MOST_STAMPS),
                        null,
                        out),
                handle -> vkDestroyQueryPool(gpu.device, handle, null));
  }

  /** Records commands, the first of them a barrier, starting a new part after some work. */
  Recording record(List<Command> commands, long partWork) {
    var recording = new Recording(new ArrayList<>(List.of(begin())), new ArrayList<>());
    VkCommandBuffer part = recording.parts.getFirst();
    int barriers = (int) commands.stream().filter(Command.Barrier.class::isInstance).count();
    boolean timed = stamps != VK_NULL_HANDLE && barriers < MOST_STAMPS;
    if (timed) vkCmdResetQueryPool(part, stamps, 0, barriers + 1);
    long work = 0;
    boolean copied = true;
    for (int i = 0; i < commands.size(); i++) {
      if (work > partWork) {
        check(vkEndCommandBuffer(part), "recording commands");
        part = begin();
        recording.parts.add(part);
        work = 0;
      }
      switch (commands.get(i)) {
        case Command.Barrier(String label) -> {
          if (timed) stamp(recording, label);
          // Some drivers do more for a barrier that names transfers.
          if (copied || commands.get(i + 1) instanceof Command.Copy)
            barrier(part, STAGES, WRITES, STAGES, ALL);
          else
            barrier(
                part,
                VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT,
                VK_ACCESS_SHADER_WRITE_BIT,
                VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT,
                VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT);
          copied = false;
        }
        case Command.Copy copy -> {
          copy(part, copy);
          copied = true;
        }
        case Command.Poison(Gpu.Storage storage) -> {
          vkCmdFillBuffer(part, storage.buffer(), 0, VK_WHOLE_SIZE, -1);
          copied = true;
        }
        case Command.Dispatch dispatch -> {
          pipelines.record(part, dispatch);
          work += dispatch.work();
        }
      }
    }
    if (timed) stamp(recording, "");
    barrier(part, STAGES, WRITES, VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT);
    check(vkEndCommandBuffer(part), "recording commands");
    return recording;
  }

  void free(Recording recording) {
    if (!gpu.isHung())
      recording.parts.forEach(part -> vkFreeCommandBuffers(gpu.device, pool, part));
  }

  /** Adds the times of a recording that has just run to a profile. */
  void addTimes(Recording recording, Map<String, Long> nanos) {
    if (recording.labels.isEmpty()) return;
    long[] ticks = new long[recording.labels.size()];
    check(
        vkGetQueryPoolResults(
            gpu.device, stamps, 0, ticks.length, ticks, 8, VK_QUERY_RESULT_64_BIT),
        "reading timestamps");
    for (int i = 1; i < ticks.length; i++)
      nanos.merge(
          recording.labels.get(i - 1),
          (long) (Math.max(0, ticks[i] - ticks[i - 1]) * (double) gpu.card.tickNanos()),
          Long::sum);
  }

  private void stamp(Recording recording, String label) {
    vkCmdWriteTimestamp(
        recording.parts.getLast(),
        VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT,
        stamps,
        recording.labels.size());
    recording.labels.add(label);
  }

  private VkCommandBuffer begin() {
    try (MemoryStack stack = MemoryStack.stackPush()) {
      PointerBuffer handle = stack.mallocPointer(1);
      check(
          vkAllocateCommandBuffers(
              gpu.device,
              VkCommandBufferAllocateInfo.calloc(stack)
                  .sType$Default()
                  .commandPool(pool)
                  .commandBufferCount(1),
              handle),
          "recording commands");
      var commands = new VkCommandBuffer(handle.get(0), gpu.device);
      check(
          vkBeginCommandBuffer(commands, VkCommandBufferBeginInfo.calloc(stack).sType$Default()),
          "recording commands");
      return commands;
    }
  }

  private static void barrier(
      VkCommandBuffer commands, int earlier, int writes, int later, int accesses) {
    try (MemoryStack stack = MemoryStack.stackPush()) {
      vkCmdPipelineBarrier(
          commands,
          earlier,
          later,
          0,
          VkMemoryBarrier.calloc(1, stack)
              .sType$Default()
              .srcAccessMask(writes)
              .dstAccessMask(accesses),
          null,
          null);
    }
  }

  private static void copy(VkCommandBuffer commands, Command.Copy copy) {
    try (MemoryStack stack = MemoryStack.stackPush()) {
      vkCmdCopyBuffer(
          commands,
          copy.from().buffer(),
          copy.to().buffer(),
          VkBufferCopy.calloc(1, stack)
              .srcOffset(copy.fromAt())
              .dstOffset(copy.toAt())
              .size(copy.bytes()));
    }
  }
}
