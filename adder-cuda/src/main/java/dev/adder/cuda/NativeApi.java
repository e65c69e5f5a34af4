package dev.adder.cuda;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static java.util.Objects.requireNonNull;

import dev.adder.Status;
import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemoryLayout;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import java.lang.invoke.MethodHandle;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.LongConsumer;

/** Some functions of a C library, all taking integers and addresses and returning a status. */
@SuppressWarnings("restricted")
final class NativeApi {
  private static final int MOST_PARAMETERS = 16;
  // The caller cleans up in every convention here, so spare arguments do no harm.
  private static final MethodHandle CALL =
      Linker.nativeLinker()
          .downcallHandle(
              FunctionDescriptor.of(
                  JAVA_INT,
                  Collections.nCopies(MOST_PARAMETERS, JAVA_LONG).toArray(MemoryLayout[]::new)))
          .asSpreader(long[].class, MOST_PARAMETERS);

  private final Map<String, MemorySegment> functions = new HashMap<>();

  NativeApi(SymbolLookup library, List<String> names) {
    for (String name : names) {
      functions.put(
          name,
          library
              .find(name)
              .orElseThrow(
                  () ->
                      Status.UNSUPPORTED.error(
                          "a CUDA library lacks %s; update the driver and CUDA to version 12 or"
                              + " later",
                          name)));
    }
  }

  int call(String name, long... arguments) {
    try {
      return (int)
          CALL.invokeExact(
              requireNonNull(functions.get(name)), Arrays.copyOf(arguments, MOST_PARAMETERS));
    } catch (RuntimeException | Error failure) {
      throw failure;
    } catch (Throwable impossible) {
      throw new IllegalStateException(impossible);
    }
  }

  /** Calls a function that must succeed. */
  void require(String name, long... arguments) {
    int status = call(name, arguments);
    if (status != 0)
      throw Status.DEVICE_ERROR.error(
          "%s failed with status %d. Check the CUDA installation, or use --device cpu.",
          name, status);
  }

  /** Runs a call that writes one word, or a narrower number, to the address it is given. */
  static long result(LongConsumer call) {
    try (Arena arena = Arena.ofConfined()) {
      MemorySegment word = arena.allocate(JAVA_LONG);
      call.accept(word.address());
      return word.get(JAVA_LONG, 0);
    }
  }

  static MemorySegment view(long address, long bytes) {
    return MemorySegment.ofAddress(address).reinterpret(bytes);
  }
}
