package dev.adder.vulkan;

import static org.assertj.core.api.Assertions.assertThat;

import dev.adder.backend.DeviceChoices;
import dev.adder.backend.Struct;
import dev.adder.program.Activation;
import dev.adder.program.Heads;
import dev.adder.testing.Generated;
import java.io.IOException;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Test;

class AbiTest {
  @Test
  void theKernelsHeaderSaysWhatJavaDoes() throws IOException {
    Generated.assertCurrent(
        "adder-vulkan/src/main/slang/abi.slang",
        AbiTest.class,
        "#pragma once",
        Abi.ALL.stream().map(Struct::macro).collect(Collectors.joining()),
        "static const uint " + Struct.constants("", 0, Activation.values()) + ";",
        "static const uint " + Struct.constants("", 0, Abi.Form.values()) + ";",
        "static const uint " + Struct.constants("", 0, Abi.Operation.values()) + ";",
        "static const uint MAX_HEAD = "
            + Heads.MAX_LATENT_SIZE
            + ", CHOICE_BYTES = "
            + DeviceChoices.BYTES
            + ", CARRIED_BYTES = "
            + Abi.CARRIED.bytes()
            + ", BUNDLE_BYTES = "
            + Description.BUNDLE_BYTES
            + ";");
  }

  @Test
  void everyJobFitsEveryDevice() {
    assertThat(Abi.ALL).isNotEmpty().allMatch(struct -> struct.bytes() <= Abi.JOB_BYTES);
  }
}
