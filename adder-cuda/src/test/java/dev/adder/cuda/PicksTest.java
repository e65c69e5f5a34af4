package dev.adder.cuda;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import dev.adder.backend.Adjustments;
import dev.adder.backend.Batch;
import dev.adder.backend.Capacity;
import dev.adder.backend.Choice;
import dev.adder.backend.Device;
import dev.adder.backend.Draw;
import dev.adder.backend.Drawn;
import dev.adder.backend.Sampler;
import dev.adder.program.Buffer;
import dev.adder.quantise.Divergence;
import dev.adder.testing.Distributions;
import dev.adder.testing.Fixtures;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class PicksTest {
  private static final int ROWS = 256;
  private Gpu gpu;
  private Watchdog watchdog;
  private Picks picks;
  private long address;
  private final Batch batch = new Batch(new Capacity(1, 1, ROWS, ROWS));

  private void load(float[] logits) {
    var backend = new CudaBackend();
    Optional<Device> device = backend.devices().stream().filter(Device::usable).findFirst();
    assumeTrue(device.isPresent(), "skipped: no usable cuda device");
    gpu = CudaBackend.open(device.get());
    gpu.bind();
    long rowBytes = 4L * Buffer.padded(logits.length);
    address = gpu.allocate(ROWS * rowBytes);
    for (int row = 0; row < ROWS; row++)
      gpu.upload(address + row * rowBytes, MemorySegment.ofArray(logits));
    watchdog = new Watchdog(gpu, Fixtures.quiet(), ROWS);
    picks = new Picks(gpu, address, logits.length, ROWS, watchdog);
    gpu.awaitModules();
  }

  @AfterEach
  void close() {
    if (gpu != null) gpu.close();
  }

  // Row n is asked for the token at position first + n + 1.
  private List<Drawn> draw(Draw draw, int first) {
    batch.reset(() -> false);
    for (int row = 0; row < ROWS; row++) {
      batch.add(0, first + row, new int[1], true);
      batch.choose(draw);
    }
    watchdog.start();
    picks.launch(batch, false);
    watchdog.await(batch);
    return IntStream.range(0, ROWS).mapToObj(row -> picks.report(row).orElseThrow()).toList();
  }

  @ParameterizedTest
  @CsvSource({"1501, 0.3", "128256, 3", "262147, 0.3"})
  void everyChoiceFollowsItsDistribution(int vocabulary, double deviation) {
    float[] logits = Distributions.logits(vocabulary, deviation);
    load(logits);
    for (Choice choice : Distributions.CHOICES) {
      var draw = new Draw(choice, Adjustments.NONE, -1, () -> new int[0]);
      Distributions.assertFollow(
          IntStream.range(0, 40)
              .boxed()
              .flatMap(turn -> draw(draw, turn * ROWS).stream())
              .flatMapToInt(drawn -> IntStream.of(drawn.attempts()))
              .filter(token -> token >= 0)
              .toArray(),
          logits,
          choice);
    }
  }

  @Test
  void adjustedLogitsGiveTheHostsTokensAndRawOnesTheProbabilities() {
    float[] raw = Distributions.logits(20_011, 3);
    load(raw);
    var sampler = new Sampler();
    int[] likeliest = sampler.likeliest(raw, 20);
    var adjustments = new Adjustments(1.3f);
    for (int token = 0; token < raw.length; token += 2) adjustments.markRepeated(token);
    adjustments.add(likeliest[0], -100);
    adjustments.add(7, 12);
    float[] adjusted = raw.clone();
    adjustments.apply(adjusted);
    double logTotal = Divergence.logTotal(raw);
    for (Choice choice : Distributions.CHOICES) {
      List<Drawn> all = draw(new Draw(choice, adjustments, 20, () -> new int[] {7, 8, 9}), 0);
      sampler.weigh(adjusted, choice);
      int different = 0;
      for (int row = 0; row < ROWS; row++) {
        Drawn drawn = all.get(row);
        if (drawn.attempts()[0] != sampler.draw(choice, row + 1, 0)
            || drawn.attempts()[9] >= 0 && drawn.attempts()[9] != sampler.draw(choice, row + 1, 9))
          different++;
        assertThat(drawn.firstLogit()).isEqualTo(raw[drawn.attempts()[0]]);
        assertThat((double) drawn.logTotal()).isCloseTo(logTotal, within(1e-5));
        assertThat(drawn.likeliest()).isEqualTo(likeliest);
        assertThat(drawn.likeliestLogits()[19]).isEqualTo(raw[likeliest[19]]);
        assertThat(drawn.shortlistLogits()).isEqualTo(Arrays.copyOfRange(adjusted, 7, 10));
      }
      // Sums in another order may move a draw to the next token.
      assertThat(different).as("%s", choice).isLessThan(6);
    }
    try (Arena arena = Arena.ofConfined()) {
      MemorySegment left = arena.allocate(JAVA_FLOAT, raw.length);
      gpu.download(left, address);
      assertThat(left.toArray(JAVA_FLOAT)).isEqualTo(raw);
    }
  }
}
