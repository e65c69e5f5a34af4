package dev.adder.cuda;

import static java.lang.foreign.ValueLayout.JAVA_SHORT;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.adder.backend.Device;
import dev.adder.tensor.Halves;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.List;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

class ViewAttentionTest {
  private static final int HEAD = 64;
  private static final int TILE = 128;
  private static final int KEYS = 1000;
  private static final int WINNER = 808;

  // Hopper measures weights from the first tile's best score, and must notice when they overflow.
  @ParameterizedTest
  @ValueSource(floats = {16, 64, 1024})
  void aLateKeyThatBeatsAllOthersByFarGivesItsValue(float size) {
    Device device = new CudaBackend().devices().getFirst();
    assumeTrue(device.usable(), "skipped: no usable cuda device");
    short[] row = new short[3 * HEAD];
    short[] tiles = new short[Math.ceilDiv(KEYS, TILE) * 2 * TILE * HEAD];
    int key = (WINNER / TILE * 2 * TILE + WINNER % TILE) * HEAD;
    row[0] = Halves.toBf16(16);
    tiles[key] = Halves.toBf16(size);
    tiles[key + TILE * HEAD] = Halves.toBf16(3);

    try (Gpu gpu = CudaBackend.open(device);
        Arena arena = Arena.ofConfined()) {
      assumeTrue(gpu.card().architecture() == 90, "skipped: only Hopper has this kernel");
      gpu.bind();
      long queries = gpu.allocate(2L * row.length);
      long keys = gpu.allocate(2L * tiles.length);
      gpu.upload(queries, MemorySegment.ofArray(row));
      gpu.upload(keys, MemorySegment.ofArray(tiles));
      String source =
          new Sources()
              .define("HALF_IS_BF16", true)
              .define("PLAIN_COPIES", 0)
              .include("views.cu")
              .toString();
      gpu.launchWith(
          gpu.kernel(gpu.module(source), "attend_views", GridAttention.HOPPER_SHARED_BYTES),
          1,
          1,
          128 * GridAttention.WARP_GROUPS,
          List.of(GridSteps.values(queries, true, row.length)),
          keys,
          1,
          KEYS);
      MemorySegment output = arena.allocate(JAVA_SHORT);
      gpu.download(output, queries);
      assertThat(Halves.fromBf16(output.get(JAVA_SHORT, 0))).isCloseTo(3, within(0.02f));
    }
  }
}
