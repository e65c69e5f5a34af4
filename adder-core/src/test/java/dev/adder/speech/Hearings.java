package dev.adder.speech;

import static org.assertj.core.api.Assertions.assertThat;

import dev.adder.Settings;
import dev.adder.format.Checkpoint;
import dev.adder.io.Metadata;
import dev.adder.testing.Fixtures;
import dev.adder.testing.Sounds;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.FloatBuffer;
import java.nio.file.Files;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.Supplier;
import java.util.stream.Gatherers;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/** Has the seeded Whisper hear chirps, as speech_fixtures.py had transformers do. */
public final class Hearings {
  static final Metadata EXPECTED = Metadata.read(Sounds.FOLDER.resolve("whisper.json"));
  static final List<Integer> TOKENS =
      EXPECTED.list("tokens", Long.class).stream().map(Long::intValue).toList();
  private static final int READ = 12;

  private Hearings() {}

  /** Reads some tokens at once, and the rest one at a time. */
  private static final class Reader extends Pass {
    final List<float[]> logits = new ArrayList<>();
    final List<float[]> queries = new ArrayList<>();

    Reader(int together) {
      super(TOKENS.subList(0, together));
    }

    @Override
    boolean wantsQueries() {
      return true;
    }

    @Override
    boolean wantsLogits(int position) {
      return true;
    }

    @Override
    void take(int position, float[] all, Supplier<float[][]> heads) {
      logits.add(all.clone());
      queries.addAll(List.of(heads.get()));
      if (position + 1 == tokens.size() && tokens.size() < READ)
        tokens.add(TOKENS.get(position + 1));
    }
  }

  /** Also holds what words are timed by to the CPU's. */
  public static void assertAsTransformers(String name, Settings settings, double tolerance)
      throws IOException {
    try (Recogniser model = open(name, settings);
        Recogniser onHost = open(name, Fixtures.quiet().withDevice("cpu").withThreads(1));
        Batcher.Hearing _ =
            model.batcher.hear(model.spectrogram.of(new float[64_000], 0), false, () -> false);
        Batcher.Hearing actual = chirpsIn(model);
        Batcher.Hearing expected = chirpsIn(onHost)) {
      assertThat(Fixtures.worstError(keys(actual), keys(expected))).isLessThan(tolerance);
      // Windows that wait together are encoded together.
      for (List<float[]> keys :
          IntStream.range(0, 5)
              .boxed()
              .gather(Gatherers.mapConcurrent(5, _ -> keysOfChirps(model)))
              .toList())
        assertThat(Fixtures.worstError(keys, keys(expected))).isLessThan(tolerance);
      for (int together : new int[] {3, 10}) {
        Reader reader = actual.read(new Reader(together));
        assertThat(Fixtures.worstError(reader.logits, expectedLogits())).isLessThan(tolerance);
        assertThat(Fixtures.worstError(reader.queries, expected.read(new Reader(together)).queries))
            .isLessThan(tolerance);
      }
    }
  }

  static Recogniser open(String name, Settings settings) {
    return new Recogniser(Checkpoint.open(Sounds.FOLDER.resolve(name)), settings);
  }

  static Batcher.Hearing chirpsIn(Recogniser model) {
    return model.batcher.hear(
        model.spectrogram.of(Arrays.copyOf(Sounds.chirps(), 64_000), 48_000), true, () -> false);
  }

  static double logitsError(Recogniser model) throws IOException {
    try (Batcher.Hearing hearing = chirpsIn(model)) {
      return Fixtures.worstError(hearing.read(new Reader(READ)).logits, expectedLogits());
    }
  }

  private static List<float[]> keysOfChirps(Recogniser model) {
    try (Batcher.Hearing hearing = chirpsIn(model)) {
      return keys(hearing);
    }
  }

  private static List<float[]> keys(Batcher.Hearing hearing) {
    return Stream.of(hearing.keys()).flatMap(Stream::of).toList();
  }

  private static List<float[]> expectedLogits() throws IOException {
    FloatBuffer all =
        ByteBuffer.wrap(Files.readAllBytes(Sounds.FOLDER.resolve("whisper.logits")))
            .order(ByteOrder.LITTLE_ENDIAN)
            .asFloatBuffer();
    List<float[]> expected =
        Stream.generate(() -> new float[all.capacity() / READ]).limit(READ).toList();
    expected.forEach(all::get);
    return expected;
  }
}
