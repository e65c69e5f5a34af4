package dev.adder.backend.cpu;

import static java.lang.foreign.ValueLayout.JAVA_BYTE;
import static java.lang.foreign.ValueLayout.JAVA_FLOAT_UNALIGNED;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.adder.backend.Device;
import dev.adder.format.Checkpoint;
import dev.adder.hub.HubName;
import dev.adder.model.Dinov2;
import dev.adder.model.VisionWeights;
import dev.adder.program.GridBuilder;
import dev.adder.program.Program;
import dev.adder.tensor.Tensor;
import dev.adder.testing.Fixtures;
import dev.adder.testing.RealModels;
import dev.adder.testing.SeededDvlt;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.lang.foreign.MemorySegment;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

/** The comparison with DVLT's official code is in adder-scene. */
class CpuViewsTest {
  private final CpuBackend cpu = new CpuBackend();
  private final List<Device> devices = cpu.devices().stream().filter(Device::usable).toList();

  @Test
  void threadsAndChunksChangeNoBitAndAllKernelsAgree() {
    Program program = SeededDvlt.seeded(2, 3);
    List<float[]> expected = SeededDvlt.run(cpu, devices.getFirst(), program, 3, 1);
    assertThat(SeededDvlt.run(cpu, devices.getFirst(), program, 3, 5))
        .containsExactlyElementsOf(expected);
    assertThat(devices)
        .allMatch(
            device ->
                SeededDvlt.distance(SeededDvlt.run(cpu, device, program, 3, 2), expected) < 1e-4);
  }

  @Test
  void memoryGrowsInStepWithTheViews() {
    Program program = SeededDvlt.seeded(9, 7);
    long[] bytes =
        IntStream.of(100, 200, 300)
            .mapToLong(
                views ->
                    cpu.footprint(program.withMaxPositions(views), Fixtures.quiet()).fixedBytes())
            .toArray();
    assertThat((double) (bytes[2] - bytes[1]) / (bytes[1] - bytes[0])).isCloseTo(1, within(0.01));
  }

  @Test
  @RealModels.Needed
  void theEncoderMatchesTransformersOnRealWeights() throws IOException {
    Path file =
        Fixtures.downloaded(
            hub -> hub.pullFile(HubName.of("facebook/dinov2-small"), "model.safetensors"));
    try (Checkpoint checkpoint = Checkpoint.openBare(file)) {
      var builder = new GridBuilder(37, 37, Dinov2.PATCH_VALUES);
      Program program =
          builder.finish(
              new Dinov2(384, 12, 0)
                  .encode(
                      builder,
                      new VisionWeights((name, rows, _) -> renamed(checkpoint, name, rows)),
                      ""));
      int stride = builder.input().stride();
      float[] input = new float[37 * 37 * stride];
      for (int i = 0; i < 3 * 518 * 518; i++) {
        int x = i % 518;
        int y = i / 518 % 518;
        int channel = i / 518 / 518;
        input[(y / 14 * 37 + x / 14) * stride + (channel * 14 + y % 14) * 14 + x % 14] =
            (float) (Math.sin(x / 9.0 + channel) * Math.cos(x * y / 3000.0));
      }
      float[] states = SeededDvlt.run(cpu, devices.getFirst(), program, input, 2).getFirst();
      float[] expected =
          MemorySegment.ofArray(Files.readAllBytes(Fixtures.MODELS.resolve("dinov2.states")))
              .toArray(JAVA_FLOAT_UNALIGNED);
      float[] actual = new float[expected.length];
      for (int i = 0; i < actual.length; i++) actual[i] = states[i / 384 * 137 * 384 + i % 384];
      assertThat(SeededDvlt.distance(List.of(actual), List.of(expected))).isLessThan(1e-4);
    }
  }

  // Transformers has names of its own, and keeps queries, keys and values apart.
  private static Tensor renamed(Checkpoint checkpoint, String name, int rows) {
    String stored =
        (name.startsWith("blocks") ? name.replace("blocks", "encoder.layer") : "embeddings." + name)
            .replace("patch_embed.proj", "patch_embeddings.projection")
            .replace("pos_embed", "position_embeddings")
            .replace("attn.proj", "attention.output.dense")
            .replaceFirst("ls(\\d)\\.gamma", "layer_scale$1.lambda1");
    var bytes = new ByteArrayOutputStream();
    Stream.of("query", "key", "value")
        .map(part -> stored.replace("attn.qkv", "attention.attention." + part))
        .distinct()
        .map(checkpoint.tensors()::get)
        .forEach(
            part ->
                bytes.writeBytes(
                    part.source().read(0, part.rows(), MemorySegment.NULL).toArray(JAVA_BYTE)));
    return Tensor.ofFloats(
        name, rows, MemorySegment.ofArray(bytes.toByteArray()).toArray(JAVA_FLOAT_UNALIGNED));
  }
}
