package dev.adder.quantise;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.within;

import dev.adder.tensor.Tensor;
import dev.adder.tensor.WeightFormat;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

class RoundingTest {
  private static final int COLUMNS = 512;

  private static Tensor matrix(int rows, java.util.function.DoubleSupplier value) {
    float[] values = new float[rows * COLUMNS];
    for (int i = 0; i < values.length; i++) values[i] = (float) value.getAsDouble();
    return Tensor.of("m", WeightFormat.F32, rows, COLUMNS, MemorySegment.ofArray(values));
  }

  private static float[] values(Tensor tensor) {
    Tensor all = tensor.piece(0, tensor.rows(), Arena.ofAuto());
    return new Tensor(
            "",
            all.format(),
            1,
            COLUMNS * all.rows(),
            (_, _, scratch) -> all.source().read(0, all.rows(), scratch))
        .values();
  }

  // The bounds are the errors of llama.cpp's own rounding of normal weights, or for Adder's formats
  // of rounding to the nearest level with the largest weight on the last.
  @ParameterizedTest
  @CsvSource({
    "Q4_0, 0.0859",
    "Q5_0, 0.0427",
    "Q5_1, 0.0378",
    "Q8_0, 0.00535",
    "Q2_K, 0.297",
    "Q3_K, 0.151",
    "IQ2_XXS, 0.343",
    "IQ2_XS, 0.299",
    "IQ2_S, 0.249",
    "IQ3_XXS, 0.1815",
    "IQ3_S, 0.137",
    "Q4_K, 0.0713",
    "Q5_K, 0.0361",
    "Q6_K, 0.0177",
    "IQ4_NL, 0.0761",
    "IQ4_XS, 0.0767",
    "Q4_G64, 0.0955",
    "Q5_G64, 0.0477",
    "Q6_G64, 0.0238",
    "W8_G32, 0.00535"
  })
  void normalWeightsLoseNoMoreThanInOtherRoundings(WeightFormat format, double bound) {
    Tensor original = matrix(300, new Random(1)::nextGaussian);
    float[] before = values(original);
    float[] after = values(Rounding.apply(original, format));
    assertThat(
            Math.sqrt(
                IntStream.range(0, before.length)
                    .mapToDouble(i -> Math.pow(before[i] - after[i], 2))
                    .average()
                    .orElseThrow()))
        .isBetween(0.75 * bound, 1.005 * bound);
  }

  @ParameterizedTest
  @EnumSource(names = "(?!MXFP4|IQ1_).*", mode = EnumSource.Mode.MATCH_ALL)
  void zerosStayZeroAndExtremesStayFinite(WeightFormat format) {
    assertThat(values(Rounding.apply(matrix(2, () -> 0), format)))
        .containsExactly(new float[2 * COLUMNS], within(0f));
    for (double size : new double[] {1e-38, -1e-9, 1, -1, 3e7}) {
      float[] rounded = values(Rounding.apply(matrix(1, () -> size), format));
      // A codebook need not have an entry whose weights are all alike.
      double bound = format.hasCodebook() ? 0.75 : 0.02;
      assertThat(IntStream.range(0, COLUMNS))
          .allMatch(
              i ->
                  Float.isFinite(rounded[i])
                      && (Math.abs(size) != 1 || Math.abs(rounded[i] - size) < bound));
    }
  }

  @ParameterizedTest
  @EnumSource(names = {"Q4_G64", "Q4_K", "IQ4_XS", "IQ2_XS", "IQ3_S"})
  void feedbackHalvesTheErrorOnCorrelatedInputs(WeightFormat format) {
    var random = new Random(2);
    Tensor weights = matrix(40, random::nextGaussian);
    float[] directions = values(matrix(16, random::nextGaussian));
    float[] inputs = values(matrix(2200, () -> 0.3 * random.nextGaussian()));
    for (int token = 0; token < 2200; token++) {
      for (int d = 0; d < 16; d++) {
        float amount = (float) random.nextGaussian();
        for (int i = 0; i < COLUMNS; i++)
          inputs[token * COLUMNS + i] += amount * directions[d * COLUMNS + i];
      }
    }
    var moments = new InputMoments(COLUMNS, 256);
    for (int thread = 0; thread < 3; thread++)
      moments.accept(MemorySegment.ofArray(inputs), 2000, 4L * COLUMNS, thread, 3);
    float[] unseen = Arrays.copyOfRange(inputs, 2000 * COLUMNS, inputs.length);
    Tensor careful = Rounding.apply(weights, format, moments.factorise());
    assertThat(outputError(weights, careful, unseen))
        .isLessThan(outputError(weights, Rounding.apply(weights, format), unseen) / 4);
    assertThat(careful.slice(7, 1).values())
        .isEqualTo(Arrays.copyOfRange(values(careful), 7 * COLUMNS, 8 * COLUMNS));
  }

  // As in SmolLM2, whose first token has a few enormous inputs in two layers, and tiny ones in
  // most.
  @ParameterizedTest
  @CsvSource({"IQ2_XS, 30000", "IQ2_XS, 0.5", "Q3_K, 30000", "Q3_K, 0.5"})
  void aTextsFirstTokenIsKeptWellAtLittleCostToTheOthers(WeightFormat format, float size) {
    var random = new Random(3);
    Tensor weights = matrix(100, random::nextGaussian);
    float[] first = new float[COLUMNS];
    for (int column : new int[] {5, 70, 300}) first[column] = size;
    for (int column = 0; column < COLUMNS; column++)
      first[column] += (float) (size * random.nextGaussian() / 30);
    var moments = new InputMoments(COLUMNS, COLUMNS);
    for (int window = 0; window < 8; window++) {
      float[] inputs = values(matrix(512, random::nextGaussian));
      System.arraycopy(first, 0, inputs, 0, COLUMNS);
      moments.accept(MemorySegment.ofArray(inputs), 512, 4L * COLUMNS, 0, 1);
    }
    Tensor careful = Rounding.apply(weights, format, moments.factorise());
    Tensor plain = Rounding.apply(weights, format);
    float[] others = values(matrix(50, random::nextGaussian));
    assertThat(outputError(weights, careful, first))
        .isLessThan(outputError(weights, plain, first) / 4);
    assertThat(outputError(weights, careful, others))
        .isLessThan(1.15 * outputError(weights, plain, others));
  }

  private static double outputError(Tensor exact, Tensor rounded, float[] inputs) {
    float[] before = values(exact);
    float[] after = values(rounded);
    double squares = 0;
    for (int token = 0; token < inputs.length; token += COLUMNS) {
      for (int row = 0; row < before.length; row += COLUMNS) {
        double error = 0;
        for (int i = 0; i < COLUMNS; i++)
          error += (before[row + i] - after[row + i]) * inputs[token + i];
        squares += error * error;
      }
    }
    return squares;
  }

  @Test
  void theBudgetGoesWhereItLowersTheErrorMost() {
    List<Tensor> tensors =
        Stream.of("calm", "touchy", "middling")
            .map(name -> matrix(1, () -> 0).named(name))
            .toList();
    Function<Double, Map<WeightFormat, Double>> errors =
        weight ->
            Map.of(
                WeightFormat.Q4_G64,
                weight,
                WeightFormat.Q5_G64,
                weight / 4,
                WeightFormat.Q6_G64,
                weight / 16);
    Map<String, WeightFormat> smallest =
        tensors.stream().collect(Collectors.toMap(Tensor::name, _ -> WeightFormat.Q4_G64));
    assertThat(
            Allocation.spend(
                tensors,
                smallest,
                Map.of(
                    "calm",
                    errors.apply(1.0),
                    "touchy",
                    errors.apply(100.0),
                    "middling",
                    errors.apply(3.0)),
                formats ->
                    formats.values().stream().mapToInt(WeightFormat::blockBytes).sum()
                        <= 34 + 42 + 50))
        .isEqualTo(
            Map.of(
                "calm",
                WeightFormat.Q4_G64,
                "touchy",
                WeightFormat.Q6_G64,
                "middling",
                WeightFormat.Q5_G64));
  }

  @Test
  void divergenceIsInNatsAndIgnoresASharedOffset() {
    var divergence = new Divergence();
    divergence.add(new float[] {(float) Math.log(3), 0}, new float[] {100, 100.5f});
    divergence.add(new float[] {1, 2}, new float[] {-99, -98});
    double q = 1 / (1 + Math.exp(0.5));
    assertThat(divergence.klMean())
        .isCloseTo((0.75 * Math.log(0.75 / q) + 0.25 * Math.log(0.25 / (1 - q))) / 2, within(1e-6));
    assertThat(divergence.top1Agreement()).isEqualTo(0.5);
  }
}
