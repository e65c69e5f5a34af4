package dev.adder.cuda;

import static java.lang.foreign.ValueLayout.JAVA_INT;
import static java.lang.foreign.ValueLayout.JAVA_LONG;
import static org.assertj.core.api.Assertions.assertThat;

import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.invoke.MethodHandles;
import java.util.Map;
import java.util.Optional;
import java.util.function.IntUnaryOperator;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class DevicesTest {
  /** A function of the driver that writes one number, given its second argument. */
  record Getter(IntUnaryOperator answer) {
    int call(long to, int which) {
      NativeApi.view(to, 4).set(JAVA_INT, 0, answer.applyAsInt(which));
      return 0;
    }
  }

  @SuppressWarnings("restricted")
  private static MemorySegment getter(IntUnaryOperator answer, Arena arena)
      throws ReflectiveOperationException {
    var shape = FunctionDescriptor.of(JAVA_INT, JAVA_LONG, JAVA_INT);
    return Linker.nativeLinker()
        .upcallStub(
            MethodHandles.lookup().bind(new Getter(answer), "call", shape.toMethodType()),
            shape,
            arena);
  }

  // The attributes' numbers are those of cuda.h.
  @ParameterizedTest
  @CsvSource({
    "7, 12090, 0, 1, sm_80 or later",
    "9, 11080, 0, 1, older than CUDA 12",
    "9, 12090, 2, 1, compute mode is Prohibited",
    "9, 12090, 0, 0, no cooperative launches"
  })
  void aCardThatCannotRunTheKernelsSaysWhy(
      int major, int version, int mode, int cooperative, String problem)
      throws ReflectiveOperationException {
    var attributes = Map.of(75, major, 20, mode, 95, cooperative);
    try (Arena arena = Arena.ofConfined()) {
      MemorySegment zero = getter(_ -> 0, arena);
      var functions =
          Map.of(
              "cuDriverGetVersion", getter(_ -> version, arena),
              "cuDeviceGetAttribute", getter(which -> attributes.getOrDefault(which, 0), arena));
      var driver = new Driver(name -> Optional.of(functions.getOrDefault(name, zero)));
      assertThat(CudaBackend.describe(driver, 0).problem()).contains(problem);
    }
  }
}
