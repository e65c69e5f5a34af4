package dev.adder.engine;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.adder.backend.Batch;
import dev.adder.backend.Capacity;
import dev.adder.backend.Choice;
import dev.adder.backend.Draw;
import dev.adder.backend.Drawn;
import dev.adder.backend.Runner;
import dev.adder.backend.Sampler;
import dev.adder.grammar.Constraint;
import dev.adder.grammar.Lexicon;
import dev.adder.grammar.Rules;
import dev.adder.job.JobOutput;
import dev.adder.job.Sharing;
import dev.adder.testing.Distributions;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.stream.IntStream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class PickerTest {
  private static final int VOCABULARY = 6000;
  private static final int TOKENS = 60;
  private static final Capacity CAPACITY = new Capacity(1, 1, 1, 1);
  // Words of digits, and as many of letters.
  private static final Lexicon LEXICON =
      new Lexicon(
          VOCABULARY,
          token ->
              Integer.toString(token / 2 + token % 2 * 20_000, token % 2 == 0 ? 10 : 36)
                  .getBytes(UTF_8));

  /** Gives seeded logits. If it chooses, it reports what a GPU would. */
  private static final class Device implements Runner {
    final boolean chooses;
    float[] raw;
    Drawn drawn;
    int fetches;

    Device(boolean chooses) {
      this.chooses = chooses;
    }

    @Override
    public void run(Batch batch) {
      raw = Distributions.logits(VOCABULARY + batch.position(0), 2);
      raw = Arrays.copyOf(raw, VOCABULARY);
      if (!chooses) return;
      Draw draw = batch.draw(0);
      float[] adjusted = raw.clone();
      draw.adjustments().apply(adjusted);
      var sampler = new Sampler();
      sampler.weigh(adjusted, draw.choice());
      int[] attempts =
          IntStream.range(0, draw.shortlist() == null ? 1 : Choice.ATTEMPTS)
              .map(attempt -> sampler.draw(draw.choice(), batch.position(0) + 1, attempt))
              .toArray();
      int[] likeliest = sampler.likeliest(raw, Math.max(0, draw.alternatives()));
      drawn =
          new Drawn(
              attempts,
              at(adjusted, draw.shortlist() == null ? new int[0] : draw.shortlist().get()),
              (float) sampler.logTotal(raw),
              raw[attempts[0]],
              likeliest,
              at(raw, likeliest));
    }

    static float[] at(float[] logits, int[] tokens) {
      float[] some = new float[tokens.length];
      for (int i = 0; i < some.length; i++) some[i] = logits[tokens[i]];
      return some;
    }

    @Override
    public int token(int output) {
      return chooses ? drawn.attempts()[0] : -1;
    }

    @Override
    public Optional<Drawn> drawn(int output) {
      return Optional.ofNullable(drawn);
    }

    @Override
    public void logits(int output, float[] into) {
      fetches++;
      System.arraycopy(raw, 0, into, 0, VOCABULARY);
    }

    @Override
    public String description() {
      return "seeded";
    }

    @Override
    public Capacity capacity() {
      return CAPACITY;
    }

    @Override
    public void readState(int state, MemorySegment into) {}

    @Override
    public void writeState(int state, MemorySegment from) {}

    @Override
    public void close() {}
  }

  private static List<JobOutput.Token> answer(
      Device device, int topK, String characters, int alternatives) {
    Constraint constraint =
        characters == null
            ? null
            : new Constraint(LEXICON, Set.of(), Rules.repeat(Rules.oneOf(characters), 0, 999), 0);
    var task =
        new Task(
            new int[] {1, 2},
            TOKENS,
            Set.of(),
            new Choice(1, topK, 1, 0, 7),
            false,
            new Penalties(1.2f, 0.5f, 0.1f, 2, Map.of(4, 3f)),
            constraint,
            alternatives,
            Set.of(),
            Sharing.OPEN,
            Spans.NONE);
    var job = new Job(task, null, _ -> {}, Adapter.NONE);
    var picker = new Picker(device, VOCABULARY);
    var batch = new Batch(CAPACITY);
    var tokens = new ArrayList<JobOutput.Token>();
    while (tokens.size() < TOKENS) {
      batch.reset(() -> false);
      batch.add(0, job.count - 1, new int[1], true);
      Picker.ask(job, batch, false);
      device.run(batch);
      tokens.add(picker.pick(job, 0));
      job.emit(tokens.getLast());
      if (constraint != null) constraint.accept(tokens.getLast().id());
    }
    return tokens;
  }

  @ParameterizedTest
  @CsvSource({
    "0, , 3",
    "20, , 0",
    "0, 12, -1",
    "20, 12, -1",
    "0, 0123456789, -1",
    "20, 0123456789, -1"
  })
  void aDevicesReportGivesTheHostsAnswerWithAlmostNoLogitsFetched(
      int topK, String characters, int alternatives) {
    var device = new Device(true);
    assertThat(answer(device, topK, characters, alternatives))
        .usingRecursiveComparison()
        .withEqualsForType(
            (Double a, Double b) -> a.equals(b) || Math.abs(a - b) < 1e-5, Double.class)
        .isEqualTo(answer(new Device(false), topK, characters, alternatives));
    // The first refusal comes unannounced.
    assertThat(device.fetches).isLessThanOrEqualTo(characters == null ? 0 : 1);
  }
}
