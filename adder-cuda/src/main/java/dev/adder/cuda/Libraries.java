package dev.adder.cuda;

import dev.adder.io.UserCache;
import java.io.File;
import java.io.IOException;
import java.lang.foreign.Arena;
import java.lang.foreign.SymbolLookup;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;
import java.util.stream.StreamSupport;

/**
 * Finds NVIDIA's libraries: where a setting says, then in pip and conda installs, then in toolkits.
 */
final class Libraries {
  /** CUDA 12's libraries run on every later driver too. */
  static final String INSTALL =
      "python3 -m pip install --target \""
          + UserCache.folder(System.getenv()).resolve("cuda")
          + "\" nvidia-cuda-nvrtc-cu12 nvidia-cublas-cu12";

  static final int OLDEST_MAJOR = 12;
  private static final List<String> WITHIN_A_ROOT =
      List.of(
          "",
          "lib64",
          "lib",
          "bin",
          "bin/x64",
          "Library/bin",
          "nvidia/*/lib",
          "nvidia/*/bin",
          "lib/python*/*-packages/nvidia/*/lib",
          "Lib/site-packages/nvidia/*/bin",
          "Lib/site-packages/nvidia/*/bin/*");

  private final Map<String, String> environment;
  private final boolean windows;

  Libraries(Map<String, String> environment, boolean windows) {
    this.environment = environment;
    this.windows = windows;
  }

  static Libraries here() {
    return new Libraries(System.getenv(), System.getProperty("os.name", "").startsWith("Windows"));
  }

  Optional<SymbolLookup> driver() {
    return open(windows ? "nvcuda.dll" : "libcuda.so.1");
  }

  Optional<SymbolLookup> management() {
    return open(windows ? "nvml.dll" : "libnvidia-ml.so.1");
  }

  /** Loads "nvrtc" or "cublasLt" in the newest major version that the driver can run. */
  Optional<SymbolLookup> toolkit(String name, int driverMajor) {
    for (int major = driverMajor; major >= OLDEST_MAJOR; major--) {
      Optional<Path> file = locate(name, major);
      // NVRTC opens its companion by name, so that must be loaded first.
      file.map(Path::getParent)
          .ifPresent(
              folder ->
                  expand(folder, "*" + name + "-builtins*").stream()
                      .filter(
                          companion ->
                              companion
                                  .getFileName()
                                  .toString()
                                  .matches(".*builtins(64_\\d+\\.dll|\\.so\\..*)"))
                      .forEach(companion -> open(companion.toString())));
      Optional<SymbolLookup> library = open(file.map(Path::toString).orElse(fileName(name, major)));
      if (library.isPresent()) return library;
    }
    return Optional.empty();
  }

  Optional<Path> locate(String name, int major) {
    return roots().stream()
        .flatMap(root -> WITHIN_A_ROOT.stream().flatMap(pattern -> expand(root, pattern).stream()))
        .map(folder -> folder.resolve(fileName(name, major)))
        .filter(Files::isRegularFile)
        .findFirst();
  }

  private String fileName(String name, int major) {
    return !windows
        ? "lib" + name + ".so." + major
        : name + "64_" + major + (name.equals("nvrtc") ? "0_0" : "") + ".dll";
  }

  private List<Path> roots() {
    var roots = new ArrayList<>(paths("ADDER_CUDA_PATH"));
    roots.add(UserCache.folder(environment).resolve("cuda"));
    List.of("VIRTUAL_ENV", "CONDA_PREFIX", "CUDA_HOME", "CUDA_PATH")
        .forEach(name -> roots.addAll(paths(name)));
    roots.addAll(expand(Path.of("/usr/local"), "cuda*"));
    roots.addAll(List.of(Path.of("/opt/cuda"), Path.of(System.getProperty("user.home"), ".local")));
    // The Python that pip installed into is usually on the path.
    for (Path folder : paths("PATH")) roots.add(windows ? folder : folder.resolveSibling(""));
    return roots.stream().filter(Path::isAbsolute).distinct().toList();
  }

  private List<Path> paths(String variable) {
    return Stream.of(environment.getOrDefault(variable, "").split(File.pathSeparator, -1))
        .filter(entry -> !entry.isBlank() && !entry.contains("\""))
        .map(entry -> Path.of(entry).toAbsolutePath())
        .toList();
  }

  private static List<Path> expand(Path root, String pattern) {
    List<Path> found = List.of(root);
    for (String name : pattern.split("/", -1))
      found =
          found.stream()
              .flatMap(
                  folder ->
                      name.contains("*") ? matching(folder, name) : Stream.of(folder.resolve(name)))
              .toList();
    return found;
  }

  private static Stream<Path> matching(Path folder, String glob) {
    try (var entries = Files.newDirectoryStream(folder, glob)) {
      return StreamSupport.stream(entries.spliterator(), false).sorted().toList().stream();
    } catch (IOException absent) {
      return Stream.empty();
    }
  }

  @SuppressWarnings("restricted")
  private static Optional<SymbolLookup> open(String name) {
    try {
      return Optional.of(SymbolLookup.libraryLookup(name, Arena.global()));
    } catch (IllegalArgumentException absent) {
      return Optional.empty();
    }
  }
}
