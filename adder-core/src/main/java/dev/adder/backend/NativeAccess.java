package dev.adder.backend;

import dev.adder.Listener;
import dev.adder.Status;
import java.lang.management.ManagementFactory;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Names the flag that lets Adder call native code, if the JVM lacks it. */
public final class NativeAccess {
  private NativeAccess() {}

  /** Gives a notice where Java only warns, and throws where it would refuse. */
  public static void check(Listener listener) {
    Module own = NativeAccess.class.getModule();
    Stream<Module> others =
        own.getLayer() == null
            ? Stream.empty()
            : own.getLayer().modules().stream()
                .filter(
                    module ->
                        List.of("dev.adder.cuda", "dev.adder.vulkan", "org.lwjgl")
                            .contains(module.getName()));
    List<Module> users = Stream.concat(Stream.of(own), others).toList();
    if (users.stream().allMatch(Module::isNativeAccessEnabled)) return;
    String flag =
        "--enable-native-access="
            + users.stream()
                .map(module -> module.isNamed() ? module.getName() : "ALL-UNNAMED")
                .sorted()
                .collect(Collectors.joining(","));
    if (ManagementFactory.getRuntimeMXBean()
        .getInputArguments()
        .contains("--illegal-native-access=deny"))
      throw Status.UNSUPPORTED.error(
          "This JVM denies Adder its native code. Start Java with %s.", flag);
    // Java allows a module all access once it has warned of it, but a back end may never be used.
    if (!own.isNativeAccessEnabled())
      listener.notice("Start Java with " + flag + ", or it warns of Adder's native code.");
  }
}
