package dev.adder.vulkan;

import static dev.adder.vulkan.Results.check;
import static org.lwjgl.vulkan.EXTDebugUtils.VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT;
import static org.lwjgl.vulkan.EXTDebugUtils.VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT;
import static org.lwjgl.vulkan.EXTDebugUtils.VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT;
import static org.lwjgl.vulkan.EXTDebugUtils.VK_EXT_DEBUG_UTILS_EXTENSION_NAME;
import static org.lwjgl.vulkan.EXTDebugUtils.vkCreateDebugUtilsMessengerEXT;
import static org.lwjgl.vulkan.EXTDebugUtils.vkDestroyDebugUtilsMessengerEXT;
import static org.lwjgl.vulkan.EXTValidationFeatures.VK_EXT_VALIDATION_FEATURES_EXTENSION_NAME;
import static org.lwjgl.vulkan.EXTValidationFeatures.VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT;
import static org.lwjgl.vulkan.KHRPortabilityEnumeration.VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR;
import static org.lwjgl.vulkan.KHRPortabilityEnumeration.VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME;
import static org.lwjgl.vulkan.VK10.VK_ERROR_INCOMPATIBLE_DRIVER;
import static org.lwjgl.vulkan.VK10.VK_ERROR_INITIALIZATION_FAILED;
import static org.lwjgl.vulkan.VK10.VK_FALSE;
import static org.lwjgl.vulkan.VK10.VK_NULL_HANDLE;
import static org.lwjgl.vulkan.VK10.vkCreateInstance;
import static org.lwjgl.vulkan.VK10.vkDestroyInstance;
import static org.lwjgl.vulkan.VK10.vkEnumerateInstanceExtensionProperties;
import static org.lwjgl.vulkan.VK10.vkEnumeratePhysicalDevices;
import static org.lwjgl.vulkan.VK11.VK_API_VERSION_1_1;
import static org.lwjgl.vulkan.VK13.VK_API_VERSION_1_3;

import dev.adder.io.Parallel;
import java.nio.IntBuffer;
import java.util.Comparator;
import java.util.List;
import java.util.Queue;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;
import org.lwjgl.PointerBuffer;
import org.lwjgl.system.MemoryStack;
import org.lwjgl.vulkan.VK;
import org.lwjgl.vulkan.VkApplicationInfo;
import org.lwjgl.vulkan.VkDebugUtilsMessengerCallbackDataEXT;
import org.lwjgl.vulkan.VkDebugUtilsMessengerCreateInfoEXT;
import org.lwjgl.vulkan.VkExtensionProperties;
import org.lwjgl.vulkan.VkInstance;
import org.lwjgl.vulkan.VkInstanceCreateInfo;
import org.lwjgl.vulkan.VkPhysicalDevice;
import org.lwjgl.vulkan.VkValidationFeaturesEXT;

/** The process's one connection to its Vulkan drivers. */
final class Instance {
  private static final String VALIDATION = "VK_LAYER_KHRONOS_validation";
  private static final Queue<String> COMPLAINTS = new ConcurrentLinkedQueue<>();

  private static final int PATIENCE_SECONDS = 2;
  // NVIDIA's driver hangs if an instance is destroyed by another thread than made it.
  private static final Executor OWNER =
      Executors.newSingleThreadExecutor(
          Thread.ofPlatform().name("adder-vulkan").daemon().factory());

  private static @Nullable List<Card> cards;
  private static volatile long messenger;

  private Instance() {}

  /** Lists the devices, best first. It throws a {@link LinkageError} if there is no loader. */
  static synchronized List<Card> cards() {
    if (cards == null)
      cards = Parallel.await(CompletableFuture.supplyAsync(Instance::findCards, OWNER));
    return cards;
  }

  /** Says whether the property asks for Khronos's validation layer. */
  static boolean validates() {
    return Boolean.getBoolean("adder.vulkan.validate");
  }

  /** Returns the validation layer's warnings and errors so far. */
  static List<String> complaints() {
    return List.copyOf(COMPLAINTS);
  }

  private static void destroy(VkInstance instance) {
    if (messenger != VK_NULL_HANDLE) vkDestroyDebugUtilsMessengerEXT(instance, messenger, null);
    vkDestroyInstance(instance, null);
  }

  private static List<Card> findCards() {
    Lwjgl.start();
    if (VK.getInstanceVersionSupported() < VK_API_VERSION_1_1) return List.of();
    try (MemoryStack stack = MemoryStack.stackPush()) {
      VkInstanceCreateInfo info = describe(stack);
      PointerBuffer handle = stack.mallocPointer(1);
      int result = vkCreateInstance(info, null, handle);
      if (result == VK_ERROR_INCOMPATIBLE_DRIVER) return List.of();
      check(result, validates() ? "starting with " + VALIDATION : "starting");
      var instance = new VkInstance(handle.get(0), info);
      if (validates()) listen(instance, stack);
      Shutdown.atExit(
          () ->
              CompletableFuture.runAsync(() -> destroy(instance), OWNER)
                  .completeOnTimeout(null, PATIENCE_SECONDS, TimeUnit.SECONDS)
                  .join());
      IntBuffer count = stack.ints(64);
      PointerBuffer devices = stack.mallocPointer(count.get(0));
      result = vkEnumeratePhysicalDevices(instance, count, devices);
      // The loader says this when it has drivers, but none of them has a device.
      if (result == VK_ERROR_INITIALIZATION_FAILED) return List.of();
      check(result, "listing its devices");
      return IntStream.range(0, count.get(0))
          .mapToObj(i -> Card.of(new VkPhysicalDevice(devices.get(i), instance)))
          .sorted(Comparator.comparing(Card::kind))
          .toList();
    }
  }

  private static VkInstanceCreateInfo describe(MemoryStack stack) {
    var info =
        VkInstanceCreateInfo.calloc(stack)
            .sType$Default()
            .pApplicationInfo(
                VkApplicationInfo.calloc(stack)
                    .sType$Default()
                    .pEngineName(stack.UTF8("Adder"))
                    .apiVersion(VK_API_VERSION_1_3));
    PointerBuffer extensions = stack.mallocPointer(3);
    // Without this, the loader hides MoltenVK.
    if (extensions(stack).contains(VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME)) {
      extensions.put(stack.UTF8(VK_KHR_PORTABILITY_ENUMERATION_EXTENSION_NAME));
      info.flags(VK_INSTANCE_CREATE_ENUMERATE_PORTABILITY_BIT_KHR);
    }
    if (validates()) {
      extensions
          .put(stack.UTF8(VK_EXT_DEBUG_UTILS_EXTENSION_NAME))
          .put(stack.UTF8(VK_EXT_VALIDATION_FEATURES_EXTENSION_NAME));
      info.ppEnabledLayerNames(stack.pointers(stack.UTF8(VALIDATION)))
          .pNext(
              VkValidationFeaturesEXT.calloc(stack)
                  .sType$Default()
                  .pEnabledValidationFeatures(
                      stack.ints(VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT)));
    }
    return info.ppEnabledExtensionNames(extensions.flip());
  }

  private static Set<String> extensions(MemoryStack stack) {
    IntBuffer count = stack.ints(0);
    check(
        vkEnumerateInstanceExtensionProperties((String) null, count, null),
        "listing its extensions");
    try (VkExtensionProperties.Buffer all = VkExtensionProperties.calloc(count.get(0))) {
      check(
          vkEnumerateInstanceExtensionProperties((String) null, count, all),
          "listing its extensions");
      return all.stream()
          .map(VkExtensionProperties::extensionNameString)
          .collect(Collectors.toSet());
    }
  }

  private static void listen(VkInstance instance, MemoryStack stack) {
    var info =
        VkDebugUtilsMessengerCreateInfoEXT.calloc(stack)
            .sType$Default()
            .messageSeverity(
                VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT
                    | VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT)
            .messageType(VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT)
            .pfnUserCallback(
                (_, _, data, _) -> {
                  String message =
                      String.valueOf(
                          VkDebugUtilsMessengerCallbackDataEXT.create(data).pMessageString());
                  COMPLAINTS.add(message);
                  System.getLogger(Instance.class.getPackageName())
                      .log(System.Logger.Level.WARNING, message);
                  return VK_FALSE;
                });
    messenger =
        Gpu.handle(
            "starting validation",
            (_, out) -> vkCreateDebugUtilsMessengerEXT(instance, info, null, out));
  }
}
