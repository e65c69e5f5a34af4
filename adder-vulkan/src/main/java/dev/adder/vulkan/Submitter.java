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
 * Runs recordings and waits for them. Vulkan cannot stop submitted work, so only two parts are ever
 * on their way, and a timeout or a cancellation holds back the rest.
 */
class Submitter {
  private static final long SPIN_NANOS = 15_000_000;
  private static final long NAP_NANOS = 5_000_000;
  private static final Duration SHORTEST_GRACE = Duration.ofSeconds(10);

  private final Gpu gpu;
  private final Recorder recorder;
  private final VkQueue queue;
  private final Deadline grace;
  private final long[] fences = new long[2];
  private long submitted;
  private long finished;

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
    try {
      for (VkCommandBuffer part : recording.parts()) {
        requireReady();
        await(fences.length - 1, guard);
        guard.run();
        submit(part);
      }
      await(0, guard);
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
      submit(recording.parts().getFirst());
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

  private void submit(VkCommandBuffer part) {
    try (MemoryStack stack = MemoryStack.stackPush()) {
      check(
          vkQueueSubmit(
              queue,
              VkSubmitInfo.calloc(stack).sType$Default().pCommandBuffers(stack.pointers(part)),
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
