package dev.adder.cli;

import dev.adder.backend.Device;
import dev.adder.engine.Backends;
import dev.adder.io.Json;
import java.util.List;
import java.util.Map;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;

@Command(
    name = "devices",
    description = "List the devices, best first, and say why any is unusable.")
final class DevicesCommand implements Runnable {
  @Mixin JsonOption json = new JsonOption();

  @Override
  public void run() {
    List<Device> devices = Backends.all().stream().map(Backends.Target::device).toList();
    if (json.wanted) {
      Console.printJson(
          Map.of(
              "devices",
              devices.stream()
                  .map(
                      device ->
                          Json.object(
                              "name",
                              device.name(),
                              "description",
                              device.description(),
                              "usable",
                              device.usable(),
                              "problem",
                              device.problem()))
                  .toList()));
    } else {
      Console.printTable(
          devices.stream()
              .map(
                  device ->
                      List.of(
                          device.name(),
                          device.description()
                              + (device.usable() ? "" : "; unusable: " + device.problem())))
              .toList());
    }
  }
}
