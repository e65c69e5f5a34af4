package dev.adder.cuda;

import java.lang.foreign.Arena;
import java.lang.foreign.SymbolLookup;
import java.util.List;
import java.util.Optional;
import java.util.OptionalInt;

/** A device's temperature, from NVML. */
record Thermometer(NativeApi api, long device) {
  static Optional<Thermometer> of(SymbolLookup library, String busId) {
    var api =
        new NativeApi(
            library,
            List.of("nvmlInit_v2", "nvmlDeviceGetHandleByPciBusId_v2", "nvmlDeviceGetTemperature"));
    if (api.call("nvmlInit_v2") != 0) return Optional.empty();
    try (Arena arena = Arena.ofConfined()) {
      long device =
          NativeApi.result(
              to ->
                  api.call(
                      "nvmlDeviceGetHandleByPciBusId_v2", arena.allocateFrom(busId).address(), to));
      return device == 0 ? Optional.empty() : Optional.of(new Thermometer(api, device));
    }
  }

  OptionalInt read() {
    int degrees = (int) NativeApi.result(to -> api.call("nvmlDeviceGetTemperature", device, 0, to));
    return degrees == 0 ? OptionalInt.empty() : OptionalInt.of(degrees);
  }
}
