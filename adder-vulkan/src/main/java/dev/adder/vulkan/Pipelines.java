package dev.adder.vulkan;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.util.Objects.requireNonNull;
import static org.lwjgl.vulkan.VK10.VK_DESCRIPTOR_TYPE_STORAGE_BUFFER;
import static org.lwjgl.vulkan.VK10.VK_NULL_HANDLE;
import static org.lwjgl.vulkan.VK10.VK_PIPELINE_BIND_POINT_COMPUTE;
import static org.lwjgl.vulkan.VK10.VK_SHADER_STAGE_COMPUTE_BIT;
import static org.lwjgl.vulkan.VK10.VK_WHOLE_SIZE;
import static org.lwjgl.vulkan.VK10.vkAllocateDescriptorSets;
import static org.lwjgl.vulkan.VK10.vkCmdBindDescriptorSets;
import static org.lwjgl.vulkan.VK10.vkCmdBindPipeline;
import static org.lwjgl.vulkan.VK10.vkCmdDispatch;
import static org.lwjgl.vulkan.VK10.vkCmdPushConstants;
import static org.lwjgl.vulkan.VK10.vkCreateComputePipelines;
import static org.lwjgl.vulkan.VK10.vkCreateDescriptorPool;
import static org.lwjgl.vulkan.VK10.vkCreateDescriptorSetLayout;
import static org.lwjgl.vulkan.VK10.vkCreatePipelineLayout;
import static org.lwjgl.vulkan.VK10.vkCreateShaderModule;
import static org.lwjgl.vulkan.VK10.vkDestroyDescriptorPool;
import static org.lwjgl.vulkan.VK10.vkDestroyDescriptorSetLayout;
import static org.lwjgl.vulkan.VK10.vkDestroyPipeline;
import static org.lwjgl.vulkan.VK10.vkDestroyPipelineLayout;
import static org.lwjgl.vulkan.VK10.vkDestroyShaderModule;
import static org.lwjgl.vulkan.VK10.vkUpdateDescriptorSets;
import static org.lwjgl.vulkan.VK13.VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.lang.foreign.Arena;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.IntBuffer;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.lwjgl.system.MemoryStack;
import org.lwjgl.vulkan.VkCommandBuffer;
import org.lwjgl.vulkan.VkComputePipelineCreateInfo;
import org.lwjgl.vulkan.VkDescriptorBufferInfo;
import org.lwjgl.vulkan.VkDescriptorPoolCreateInfo;
import org.lwjgl.vulkan.VkDescriptorPoolSize;
import org.lwjgl.vulkan.VkDescriptorSetAllocateInfo;
import org.lwjgl.vulkan.VkDescriptorSetLayoutBinding;
import org.lwjgl.vulkan.VkDescriptorSetLayoutCreateInfo;
import org.lwjgl.vulkan.VkDevice;
import org.lwjgl.vulkan.VkPipelineLayoutCreateInfo;
import org.lwjgl.vulkan.VkPipelineShaderStageRequiredSubgroupSizeCreateInfo;
import org.lwjgl.vulkan.VkPushConstantRange;
import org.lwjgl.vulkan.VkShaderModuleCreateInfo;
import org.lwjgl.vulkan.VkSpecializationInfo;
import org.lwjgl.vulkan.VkSpecializationMapEntry;
import org.lwjgl.vulkan.VkWriteDescriptorSet;

/** Compiles each kernel when it is first recorded, and binds it to its three buffers. */
final class Pipelines {
  private static final int BINDINGS = 3;
  private static final int HEADER_WORDS = 5;
  private static final int LOOP_MERGE = 246;
  private static final int DO_NOT_UNROLL = 2;

  private final Gpu gpu;
  private final VkDevice device;
  private final Gpu.Storage arena;
  private final Gpu.Storage vectors;
  private final long setLayout;
  private final long layout;
  private final Map<String, Long> modules = new HashMap<>();
  private final Map<Command.Kernel, Long> pipelines = new HashMap<>();
  private final Map<Gpu.Storage, Long> sets = new HashMap<>();
  private final Deque<Long> spareSets = new ArrayDeque<>();

  Pipelines(Gpu gpu, Gpu.Storage arena, Gpu.Storage vectors) {
    this.gpu = gpu;
    this.arena = arena;
    this.vectors = vectors;
    device = gpu.device;
    setLayout =
        gpu.make(
            "describing the kernels' buffers",
            (stack, out) -> {
              VkDescriptorSetLayoutBinding.Buffer bindings =
                  VkDescriptorSetLayoutBinding.calloc(BINDINGS, stack);
              for (int i = 0; i < BINDINGS; i++)
                bindings
                    .get(i)
                    .binding(i)
                    .descriptorType(VK_DESCRIPTOR_TYPE_STORAGE_BUFFER)
                    .descriptorCount(1)
                    .stageFlags(VK_SHADER_STAGE_COMPUTE_BIT);
              return vkCreateDescriptorSetLayout(
                  gpu.device,
                  VkDescriptorSetLayoutCreateInfo.calloc(stack).sType$Default().pBindings(bindings),
                  null,
                  out);
            },
            handle -> vkDestroyDescriptorSetLayout(gpu.device, handle, null));
    layout =
        gpu.make(
            "describing the kernels' parameters",
            (stack, out) ->
                vkCreatePipelineLayout(
                    device,
                    VkPipelineLayoutCreateInfo.calloc(stack)
                        .sType$Default()
                        .pSetLayouts(stack.longs(setLayout))
                        .pPushConstantRanges(
                            VkPushConstantRange.calloc(1, stack)
                                .stageFlags(VK_SHADER_STAGE_COMPUTE_BIT)
                                .size(Abi.JOB_BYTES)),
                    null,
                    out),
            handle -> vkDestroyPipelineLayout(device, handle, null));
  }

  void record(VkCommandBuffer commands, Command.Dispatch dispatch) {
    vkCmdBindPipeline(
        commands,
        VK_PIPELINE_BIND_POINT_COMPUTE,
        pipelines.computeIfAbsent(dispatch.kernel(), this::compile));
    vkCmdBindDescriptorSets(
        commands,
        VK_PIPELINE_BIND_POINT_COMPUTE,
        layout,
        0,
        new long[] {sets.computeIfAbsent(dispatch.operand(), this::bind)},
        null);
    vkCmdPushConstants(
        commands, layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, dispatch.job().bytes().toArray(JAVA_INT));
    vkCmdDispatch(commands, dispatch.x(), dispatch.y(), dispatch.z());
  }

  /** Frees an operand. Recordings that use it must not be run again. */
  void free(Gpu.Storage operand) {
    Long set = sets.remove(operand);
    if (set != null) spareSets.push(set);
    gpu.free(operand);
  }

  private long compile(Command.Kernel kernel) {
    long module = modules.computeIfAbsent(kernel.name(), this::load);
    return gpu.make(
        "compiling the kernel " + kernel.name(),
        (stack, out) -> {
          int subgroup = gpu.card.traits().subgroup();
          int count = 1 + kernel.constants().size();
          VkSpecializationMapEntry.Buffer entries = VkSpecializationMapEntry.calloc(count, stack);
          ByteBuffer values = stack.malloc(4 * count).putInt(subgroup);
          kernel.constants().forEach(values::putInt);
          for (int i = 0; i < count; i++) entries.get(i).set(i, 4 * i, 4);
          VkComputePipelineCreateInfo.Buffer info =
              VkComputePipelineCreateInfo.calloc(1, stack).sType$Default().layout(layout);
          info.stage()
              .sType$Default()
              .stage(VK_SHADER_STAGE_COMPUTE_BIT)
              .module(module)
              .pName(stack.UTF8("main"))
              .pSpecializationInfo(
                  VkSpecializationInfo.calloc(stack).pMapEntries(entries).pData(values.flip()));
          if (subgroup > 0)
            info.stage()
                .flags(VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT)
                .pNext(
                    VkPipelineShaderStageRequiredSubgroupSizeCreateInfo.calloc(stack)
                        .sType$Default()
                        .requiredSubgroupSize(subgroup));
          return vkCreateComputePipelines(device, VK_NULL_HANDLE, info, null, out);
        },
        handle -> vkDestroyPipeline(device, handle, null));
  }

  private long load(String name) {
    try (InputStream in = requireNonNull(Pipelines.class.getResourceAsStream(name + ".spv"));
        Arena memory = Arena.ofConfined()) {
      byte[] bytes = in.readAllBytes();
      ByteBuffer code = memory.allocate(bytes.length, 4).asByteBuffer().put(0, bytes);
      if (gpu.card.kind() == Card.Kind.SOFTWARE)
        keepLoops(code.duplicate().order(ByteOrder.LITTLE_ENDIAN).asIntBuffer());
      return gpu.make(
          "reading the kernel " + name,
          (stack, out) ->
              vkCreateShaderModule(
                  device,
                  VkShaderModuleCreateInfo.calloc(stack).sType$Default().pCode(code),
                  null,
                  out),
          handle -> vkDestroyShaderModule(device, handle, null));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  // A software rasteriser takes minutes to compile the loops that a GPU's driver is asked to
  // unroll.
  private static void keepLoops(IntBuffer words) {
    for (int at = HEADER_WORDS; at < words.limit(); at += words.get(at) >>> 16) {
      if ((words.get(at) & 0xffff) == LOOP_MERGE) words.put(at + 3, DO_NOT_UNROLL);
    }
  }

  private long bind(Gpu.Storage operand) {
    long set = spareSets.isEmpty() ? newSet() : spareSets.pop();
    try (MemoryStack stack = MemoryStack.stackPush()) {
      VkDescriptorBufferInfo.Buffer buffers = VkDescriptorBufferInfo.calloc(BINDINGS, stack);
      for (Gpu.Storage storage : List.of(operand, arena, vectors))
        buffers.get().set(storage.buffer(), 0, VK_WHOLE_SIZE);
      vkUpdateDescriptorSets(
          device,
          VkWriteDescriptorSet.calloc(1, stack)
              .sType$Default()
              .dstSet(set)
              .descriptorCount(BINDINGS)
              .descriptorType(VK_DESCRIPTOR_TYPE_STORAGE_BUFFER)
              .pBufferInfo(buffers.flip()),
          null);
    }
    return set;
  }

  private long newSet() {
    long pool =
        gpu.make(
            "binding buffers",
            (stack, out) ->
                vkCreateDescriptorPool(
                    device,
                    VkDescriptorPoolCreateInfo.calloc(stack)
                        .sType$Default()
                        .maxSets(1)
                        .pPoolSizes(
                            VkDescriptorPoolSize.calloc(1, stack)
                                .type(VK_DESCRIPTOR_TYPE_STORAGE_BUFFER)
                                .descriptorCount(BINDINGS)),
                    null,
                    out),
            handle -> vkDestroyDescriptorPool(device, handle, null));
    return Gpu.handle(
        "binding buffers",
        (stack, out) ->
            vkAllocateDescriptorSets(
                device,
                VkDescriptorSetAllocateInfo.calloc(stack)
                    .sType$Default()
                    .descriptorPool(pool)
                    .pSetLayouts(stack.longs(setLayout)),
                out));
  }
}
