package dev.adder.vulkan;

import static dev.adder.vulkan.Results.check;
import static org.lwjgl.vulkan.EXTMemoryBudget.VK_EXT_MEMORY_BUDGET_EXTENSION_NAME;
import static org.lwjgl.vulkan.KHRCooperativeMatrix.VK_COMPONENT_TYPE_FLOAT16_KHR;
import static org.lwjgl.vulkan.KHRCooperativeMatrix.VK_COMPONENT_TYPE_FLOAT32_KHR;
import static org.lwjgl.vulkan.KHRCooperativeMatrix.VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME;
import static org.lwjgl.vulkan.KHRCooperativeMatrix.VK_SCOPE_SUBGROUP_KHR;
import static org.lwjgl.vulkan.KHRCooperativeMatrix.vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR;
import static org.lwjgl.vulkan.KHRShaderBfloat16.VK_COMPONENT_TYPE_BFLOAT16_KHR;
import static org.lwjgl.vulkan.KHRShaderBfloat16.VK_KHR_SHADER_BFLOAT16_EXTENSION_NAME;
import static org.lwjgl.vulkan.VK10.VK_SHADER_STAGE_COMPUTE_BIT;
import static org.lwjgl.vulkan.VK11.VK_SUBGROUP_FEATURE_SHUFFLE_BIT;
import static org.lwjgl.vulkan.VK11.vkGetPhysicalDeviceFeatures2;
import static org.lwjgl.vulkan.VK11.vkGetPhysicalDeviceProperties2;
import static org.lwjgl.vulkan.VK13.VK_API_VERSION_1_3;

import java.util.ArrayList;
import java.util.Set;
import java.util.stream.Stream;
import org.lwjgl.PointerBuffer;
import org.lwjgl.system.MemoryStack;
import org.lwjgl.vulkan.VkCooperativeMatrixPropertiesKHR;
import org.lwjgl.vulkan.VkDeviceCreateInfo;
import org.lwjgl.vulkan.VkPhysicalDevice;
import org.lwjgl.vulkan.VkPhysicalDeviceCooperativeMatrixFeaturesKHR;
import org.lwjgl.vulkan.VkPhysicalDeviceFeatures2;
import org.lwjgl.vulkan.VkPhysicalDeviceMaintenance3Properties;
import org.lwjgl.vulkan.VkPhysicalDeviceProperties;
import org.lwjgl.vulkan.VkPhysicalDeviceProperties2;
import org.lwjgl.vulkan.VkPhysicalDeviceShaderBfloat16FeaturesKHR;
import org.lwjgl.vulkan.VkPhysicalDeviceSubgroupProperties;
import org.lwjgl.vulkan.VkPhysicalDeviceVulkan12Features;
import org.lwjgl.vulkan.VkPhysicalDeviceVulkan13Features;
import org.lwjgl.vulkan.VkPhysicalDeviceVulkan13Properties;

/** Asks a device which optional features it has, and later asks for those that the kernels use. */
record Features(VkPhysicalDevice handle, Set<String> extensions, MemoryStack stack) {
  private static final String PORTABILITY = "VK_KHR_portability_subset";
  private static final int WIDE_SHARED_BYTES = 32 << 10;
  private static final int TILES_SHARED_BYTES = 40 << 10;

  Traits traits(VkPhysicalDeviceProperties basic, Card.Kind kind) {
    var allocation = VkPhysicalDeviceMaintenance3Properties.calloc(stack).sType$Default();
    var subgroups = VkPhysicalDeviceSubgroupProperties.calloc(stack).sType$Default();
    var newer = VkPhysicalDeviceVulkan13Properties.calloc(stack).sType$Default();
    var all =
        VkPhysicalDeviceProperties2.calloc(stack)
            .sType$Default()
            .pNext(allocation)
            .pNext(subgroups);
    vkGetPhysicalDeviceProperties2(
        handle, basic.apiVersion() >= VK_API_VERSION_1_3 ? all.pNext(newer) : all);
    long range =
        Math.min(
            Traits.WIDEST_RANGE, Integer.toUnsignedLong(basic.limits().maxStorageBufferRange()));
    if (allocation.maxMemoryAllocationSize() > 0)
      range = Math.min(range, allocation.maxMemoryAllocationSize());
    if (newer.maxBufferSize() > 0) range = Math.min(range, newer.maxBufferSize());
    int shared = basic.limits().maxComputeSharedMemorySize();
    boolean wide =
        (newer.requiredSubgroupSizeStages()
                    & subgroups.supportedStages()
                    & VK_SHADER_STAGE_COMPUTE_BIT)
                != 0
            && (subgroups.supportedOperations() & VK_SUBGROUP_FEATURE_SHUFFLE_BIT) != 0
            && Math.min(
                    basic.limits().maxComputeWorkGroupInvocations(),
                    basic.limits().maxComputeWorkGroupSize(0))
                >= 256
            && shared >= WIDE_SHARED_BYTES;
    int subgroup = wide ? Math.clamp(32, newer.minSubgroupSize(), newer.maxSubgroupSize()) : 0;
    if ((long) subgroup * newer.maxComputeWorkgroupSubgroups() < 256) subgroup = 0;
    int tile = subgroup == 32 && shared >= TILES_SHARED_BYTES ? 16 : subgroup == 8 ? 8 : 0;
    if (!multiplies(tile, VK_COMPONENT_TYPE_FLOAT16_KHR)) tile = 0;
    return new Traits(
        range & -256,
        subgroup,
        subgroup > 0 && newer.integerDotProduct4x8BitPackedSignedAccelerated(),
        tile,
        tile == 16 && multiplies(tile, VK_COMPONENT_TYPE_BFLOAT16_KHR),
        kind == Card.Kind.SOFTWARE ? 0.2 : kind == Card.Kind.DISCRETE ? 500 : 50);
  }

  /** Adds the features and extensions that some traits stand for. */
  VkDeviceCreateInfo request(Traits traits, VkDeviceCreateInfo info) {
    // The specification demands this one wherever it is offered.
    var wanted =
        new ArrayList<>(
            Stream.of(PORTABILITY, VK_EXT_MEMORY_BUDGET_EXTENSION_NAME)
                .filter(extensions::contains)
                .toList());
    if (traits.subgroup() > 0)
      info.pNext(
          VkPhysicalDeviceVulkan13Features.calloc(stack)
              .sType$Default()
              .subgroupSizeControl(true)
              .computeFullSubgroups(true)
              .shaderIntegerDotProduct(true));
    if (traits.tile() > 0) {
      wanted.add(VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME);
      info.pNext(
          VkPhysicalDeviceCooperativeMatrixFeaturesKHR.calloc(stack)
              .sType$Default()
              .cooperativeMatrix(true));
      info.pNext(
          VkPhysicalDeviceVulkan12Features.calloc(stack)
              .sType$Default()
              .shaderFloat16(true)
              .vulkanMemoryModel(true)
              .vulkanMemoryModelDeviceScope(true));
    }
    if (traits.bf16Tiles()) {
      wanted.add(VK_KHR_SHADER_BFLOAT16_EXTENSION_NAME);
      info.pNext(
          VkPhysicalDeviceShaderBfloat16FeaturesKHR.calloc(stack)
              .sType$Default()
              .shaderBFloat16Type(true)
              .shaderBFloat16CooperativeMatrix(true));
    }
    PointerBuffer names = stack.mallocPointer(wanted.size());
    wanted.forEach(name -> names.put(stack.UTF8(name)));
    return info.ppEnabledExtensionNames(names.flip());
  }

  private boolean multiplies(int tile, int type) {
    boolean bf16 = type == VK_COMPONENT_TYPE_BFLOAT16_KHR;
    if (tile == 0
        || !extensions.contains(VK_KHR_COOPERATIVE_MATRIX_EXTENSION_NAME)
        || bf16 && !extensions.contains(VK_KHR_SHADER_BFLOAT16_EXTENSION_NAME)) return false;
    var matrices = VkPhysicalDeviceCooperativeMatrixFeaturesKHR.calloc(stack).sType$Default();
    var halves = VkPhysicalDeviceVulkan12Features.calloc(stack).sType$Default();
    var bfloats = VkPhysicalDeviceShaderBfloat16FeaturesKHR.calloc(stack).sType$Default();
    var all = VkPhysicalDeviceFeatures2.calloc(stack).sType$Default().pNext(matrices).pNext(halves);
    vkGetPhysicalDeviceFeatures2(handle, bf16 ? all.pNext(bfloats) : all);
    if (!matrices.cooperativeMatrix()
        || !(bf16 ? bfloats.shaderBFloat16CooperativeMatrix() : halves.shaderFloat16()))
      return false;
    VkCooperativeMatrixPropertiesKHR.Buffer shapes =
        VkCooperativeMatrixPropertiesKHR.calloc(128, stack);
    shapes.forEach(VkCooperativeMatrixPropertiesKHR::sType$Default);
    check(
        vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR(
            handle, stack.ints(shapes.capacity()), shapes),
        "listing a device's matrices");
    return shapes.stream()
        .anyMatch(
            shape ->
                shape.MSize() == tile
                    && shape.NSize() == tile
                    && shape.KSize() == tile
                    && shape.AType() == type
                    && shape.BType() == type
                    && shape.CType() == VK_COMPONENT_TYPE_FLOAT32_KHR
                    && shape.ResultType() == VK_COMPONENT_TYPE_FLOAT32_KHR
                    && shape.scope() == VK_SCOPE_SUBGROUP_KHR);
  }
}
