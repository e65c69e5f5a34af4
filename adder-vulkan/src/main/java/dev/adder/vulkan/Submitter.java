package dev.adder.vulkan;

import static dev.adder.vulkan.Results.check;
import static org.lwjgl.vulkan.VK10.VK_SUCCESS;
import static org.lwjgl.vulkan.VK10.vkCreateFence;
import static org.lwjgl.vulkan.VK10.vkDestroyFence;
import static org.lwjgl.vulkan.VK10.vkGetDeviceQueue;
import static org.lwjgl.vulkan.VK10.vkGetFenceStatus;
import static org.lwjgl.vulkan.VK10.vkQueueSubmit;
import static org.lwjgl.vulkan.VK10.vkResetFences;
import static org.lwjgl.vulkan.VK10.vkWaitForFences;

import dev.adder.Settings;
import dev.adder.Status;
import dev.adder.backend.Deadline;
import java.time.Duration;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import org.lwjgl.PointerBuffer;
import org.lwjgl.system.MemoryStack;
import org.lwjgl.vulkan.VkCommandBuffer;
import org.lwjgl.vulkan.VkFenceCreateInfo;
import org.lwjgl.vulkan.VkQueue;
import org.lwjgl.vulkan.VkSubmitInfo;

/**
 * Runs recordings and waits for them. Vulkan cannot stop submitted work, so only two submissions
 * are ever on their way, and a timeout or a cancellation holds back the rest.
 */
class Submitter {
  private static final long SPIN_NANOS = 15_000_000;
  private static final long NAP_NANOS = 5_000_000;
  // Parts are cut for the slowest device. A fast one would wait for the host between them.
  private static final long SUBMISSION_NANOS = 20_000_000;
  private static final int MOST_PARTS_AT_ONCE = 64;
  private static final Duration SHORTEST_GRACE = Duration.ofSeconds(10);

  private final Gpu gpu;
  private final Recorder recorder;
  private final VkQueue queue;
  private final Deadline grace;
  private final long[] fences = new long[2];
  private long submitted;
  private long finished;
  private int partsAtOnce = 1;

  Submitter(Gpu gpu, Recorder recorder, Duration grace) {
    this.gpu = gpu;
    this.recorder = recorder;
    this.grace = new Deadline(grace);
    Arrays.setAll(
        fences,
        _ ->
            gpu.make(
                "making a fence",
                (stack, out) ->
                    vkCreateFence(
                        gpu.device, VkFenceCreateInfo.calloc(stack).sType$Default(), null, out),
                handle -> vkDestroyFence(gpu.device, handle, null)));
    try (MemoryStack stack = MemoryStack.stackPush()) {
      PointerBuffer handle = stack.mallocPointer(1);
      vkGetDeviceQueue(gpu.device, gpu.card.family(), 0, handle);
      queue = new VkQueue(handle.get(0), gpu.device);
    }
  }

  /** Returns how long work may go on, once it is late, before the device counts as hung. */
  static Duration grace(Settings settings) {
    return Collections.max(List.of(settings.timeout(), SHORTEST_GRACE));
  }

  /** Runs a recording for as long as a guard does not throw. Then the device is idle, or hung. */
  void run(Recorder.Recording recording, Runnable guard) {
    drain();
    List<VkCommandBuffer> parts = recording.parts();
    long began = System.nanoTime();
    try {
      for (int first = 0; first < parts.size(); first += partsAtOnce) {
        requireReady();
        await(fences.length - 1, guard);
        guard.run();
        submit(parts.subList(first, Math.min(parts.size(), first + partsAtOnce)));
      }
      await(0, guard);
      // The last part may be short.
      if (parts.size() > 1)
        partsAtOnce =
            Math.clamp(
                SUBMISSION_NANOS * (parts.size() - 1) / (System.nanoTime() - began + 1),
                1,
                MOST_PARTS_AT_ONCE);
    } finally {
      drain();
    }
  }

  /** Records and runs commands that are soon done. */
  void runOnce(List<Command> commands) {
    requireReady();
    drain();
    Recorder.Recording recording = recorder.record(commands, Long.MAX_VALUE);
    try {
      submit(recording.parts());
      drain();
    } finally {
      recorder.free(recording);
    }
  }

  /** Throws if no more work can be started. */
  void requireReady() {
    Shutdown.refuseIfBegun();
    requireAnswering();
  }

  private void requireAnswering() {
    if (gpu.isHung())
      throw Status.DEVICE_ERROR.error(
          "The GPU has stopped answering. End this process to free it, or use --device cpu.");
  }

  int poll(long fence, boolean spins) {
    return spins
        ? vkGetFenceStatus(gpu.device, fence)
        : vkWaitForFences(gpu.device, fence, true, NAP_NANOS);
  }

  // It also throws again for a device that was lost.
  private void drain() {
    grace.start();
    await(
        0,
        () -> {
          if (grace.hasPassed()) gpu.abandon();
          requireAnswering();
        });
  }

  private void submit(List<VkCommandBuffer> parts) {
    try (MemoryStack stack = MemoryStack.stackPush()) {
      check(
          vkQueueSubmit(
              queue,
              VkSubmitInfo.calloc(stack)
                  .sType$Default()
                  .pCommandBuffers(stack.pointers(parts.toArray(VkCommandBuffer[]::new))),
              fences[(int) (submitted % fences.length)]),
          "starting work");
      submitted++;
    }
  }

  private void await(int left, Runnable guard) {
    long began = System.nanoTime();
    while (submitted - finished > left) {
      long fence = fences[(int) (finished % fences.length)];
      // Waking from a sleep takes a good part of a step.
      boolean spins =
          gpu.card.kind() != Card.Kind.SOFTWARE && System.nanoTime() - began < SPIN_NANOS;
      int result = poll(fence, spins);
      check(result, "working");
      if (result != VK_SUCCESS) {
        guard.run();
      } else {
        check(vkResetFences(gpu.device, fence), "working");
        finished++;
      }
    }
  }
}
