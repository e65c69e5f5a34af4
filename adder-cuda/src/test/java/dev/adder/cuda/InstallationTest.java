package dev.adder.cuda;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.Map;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class InstallationTest {
  @TempDir Path folder;

  @ParameterizedTest
  @CsvSource({
    "ADDER_CUDA_PATH, '', false, libnvrtc.so.99",
    "CUDA_HOME, '', false, lib64/libnvrtc.so.99",
    "CONDA_PREFIX, '', false, lib/libnvrtc.so.99",
    "PATH, bin, false, lib/python3.12/site-packages/nvidia/cuda_nvrtc/lib/libnvrtc.so.99",
    "XDG_CACHE_HOME, '', false, adder/cuda/nvidia/cu99/lib/libnvrtc.so.99",
    "CUDA_PATH, '', true, bin/nvrtc64_990_0.dll",
    "VIRTUAL_ENV, '', true, Lib/site-packages/nvidia/cuda_nvrtc/bin/nvrtc64_990_0.dll"
  })
  void librariesAreFoundWhereInstallersPutThem(
      String variable, String value, boolean windows, String file) throws IOException {
    Path library = folder.resolve("my tools").resolve(file);
    Files.createDirectories(library.getParent());
    Files.createFile(library);
    assertThat(
            new Libraries(
                    Map.of(variable, folder.resolve("my tools").resolve(value).toString()), windows)
                .locate("nvrtc", 99))
        .contains(library);
  }

  @Test
  void aKernelIsCompiledOnceUnlessItsFileIsDamaged() throws IOException {
    var cache = new KernelCache(folder);
    assertThat(cache.get("source", () -> new byte[] {1})).containsExactly(1);
    assertThat(cache.get("source", () -> new byte[] {2})).containsExactly(1);
    Files.write(folder.toFile().listFiles()[0].toPath(), new byte[] {1}, StandardOpenOption.APPEND);
    assertThat(cache.get("source", () -> new byte[] {3})).containsExactly(3);
    assertThat(cache.get("other", () -> new byte[] {4})).containsExactly(4);
  }

  @Test
  void aCacheThatCannotBeWrittenIsDoneWithout() throws IOException {
    assertThat(
            new KernelCache(Files.createFile(folder.resolve("file")))
                .get("source", () -> new byte[] {1}))
        .containsExactly(1);
  }
}
