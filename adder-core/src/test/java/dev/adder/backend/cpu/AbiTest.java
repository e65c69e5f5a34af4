package dev.adder.backend.cpu;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static org.assertj.core.api.Assertions.assertThat;

import dev.adder.backend.Batch;
import dev.adder.backend.Struct;
import dev.adder.program.Activation;
import dev.adder.program.Heads;
import dev.adder.tensor.Codebook;
import dev.adder.tensor.WeightFormat;
import dev.adder.testing.Generated;
import java.io.IOException;
import java.lang.foreign.MemoryLayout;
import java.lang.foreign.ValueLayout;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class AbiTest {
  @Test
  void theKernelsHeaderSaysWhatJavaDoes() throws IOException {
    Generated.assertCurrent(
        "adder-core/src/main/c/abi.h",
        AbiTest.class,
        "#pragma once",
        "typedef enum { " + Struct.constants("", 0, WeightFormat.values()) + " } format;",
        "typedef enum { " + Struct.constants("", 0, Activation.values()) + " } activation;",
        "typedef enum { " + Struct.constants("AS_", 0, Encoding.values()) + " } encoding;",
        "enum { PANEL = "
            + Panels.ROWS
            + ", GROUP = "
            + Panels.GROUP
            + ", PAGE = "
            + Batch.PAGE
            + ", MAX_HEAD = "
            + Heads.MAX_LATENT_SIZE
            + ", MAX_QUERIES = "
            + AttentionShape.MAX_QUERIES
            + " };",
        Stream.of(Encoding.F32, Encoding.BF16, Encoding.INT8)
            .map(each -> each + "_CHUNK = " + each.chunkColumns() / Panels.GROUP)
            .collect(Collectors.joining(", ", "enum { ", " };")),
        AttentionShape.STRUCT.macro());
  }

  @Test
  void theKernelsHaveJavasCodebooks() throws IOException {
    Generated.assertCurrent(
        "adder-core/src/main/c/codebooks.h",
        AbiTest.class,
        "#pragma once",
        Codebook.declarations(0, 2, 1, 3),
        Codebook.IQ1_S.planes(0, 2, 1, 3));
  }

  // The JDK lays structures out as C does, and refuses a layout whose padding is wrong.
  @Test
  void fieldsLieWhereCPutsThem() {
    var inner = new Struct("Inner", "float* at", "int count");
    var outer = new Struct("Outer", List.of(inner), "int a", "Inner b", "float c, d, e");
    MemoryLayout expected =
        MemoryLayout.structLayout(
            JAVA_INT,
            MemoryLayout.paddingLayout(4),
            ValueLayout.ADDRESS,
            JAVA_INT.withName("b.count"),
            MemoryLayout.paddingLayout(4),
            JAVA_FLOAT,
            JAVA_FLOAT,
            JAVA_FLOAT.withName("e"),
            MemoryLayout.paddingLayout(4));
    for (String field : List.of("b.count", "e"))
      assertThat((long) outer.offset(field))
          .isEqualTo(expected.byteOffset(MemoryLayout.PathElement.groupElement(field)));
    assertThat((long) outer.bytes()).isEqualTo(expected.byteSize());
  }
}
