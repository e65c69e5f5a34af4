package dev.adder.vulkan;

import static dev.adder.testing.Fixtures.assertFails;
import static java.lang.foreign.ValueLayout.JAVA_INT;
import static org.assertj.core.api.Assertions.assertThat;

import dev.adder.Settings;
import dev.adder.Status;
import dev.adder.backend.Backend;
import dev.adder.backend.Capacity;
import dev.adder.backend.MemoryBudget;
import dev.adder.backend.Runner;
import dev.adder.backend.cpu.CpuBackend;
import dev.adder.format.Checkpoint;
import dev.adder.model.Architecture;
import dev.adder.model.SyntheticModel;
import dev.adder.program.Program;
import dev.adder.tensor.Tensor;
import dev.adder.testing.Fixtures;
import dev.adder.testing.GpuConformance;
import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;
import java.util.function.UnaryOperator;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** The least limits that Vulkan allows, and smaller ones that a small model reaches. */
@Tag("slow")
class LimitsTest {
  private static final long LEAST_RANGE = 128 << 20;

  @AfterEach
  void theValidationLayerIsSilent() {
    assertThat(Instance.complaints()).isEmpty();
  }

  private static Traits narrowed(Traits traits, long range) {
    return new Traits(range, traits.subgroup(), traits.dots(), 0, false, traits.slowestRate());
  }

  private static Program program(
      SyntheticModel shape, String format, UnaryOperator<Tensor> change) {
    try (Checkpoint checkpoint = shape.checkpoint(format)) {
      return Architecture.programOf(checkpoint, change::apply);
    }
  }

  private static Capacity fit(Program program, Settings settings) {
    return new Sizing(program, narrowed(Traits.USUAL, LEAST_RANGE), settings)
        .fit(new MemoryBudget("GPU memory", 1L << 36, 0, settings));
  }

  private static void assertMatchesTheCpu(Backend backend, Program program, int... sizes) {
    Settings settings = Fixtures.quiet().withContext(256);
    var cpu = new CpuBackend();
    try (Runner expected = cpu.load(program, cpu.devices().getFirst(), settings);
        Runner actual = backend.load(program, Devices.first(), settings)) {
      assertThat(
              Fixtures.worstError(
                  GpuConformance.chunks(actual, program.vocabulary(), sizes),
                  GpuConformance.chunks(expected, program.vocabulary(), sizes)))
          .isLessThan(0.03);
    }
  }

  @Test
  void nanbeigesHeadIsCutIntoPiecesThatAnyDeviceTakes() {
    var plan =
        new WeightPlan(
            program(SyntheticModel.named("nanbeige3b"), "BF16", matrix -> matrix), LEAST_RANGE);
    List<WeightPlan.Piece> head = plan.pieces(List.copyOf(plan.stacks()).getLast());
    assertThat(head).hasSize(8).allMatch(piece -> piece.panels() <= 65_535);
    assertThat(head.stream().mapToInt(WeightPlan.Piece::panels).sum()).isEqualTo(166_144 / 8);
    assertThat(plan.slabs()).allMatch(bytes -> bytes <= LEAST_RANGE);
  }

  @Test
  void aContextBeyondTheRangeIsShortenedOrRefused() {
    Program program = program(SyntheticModel.named("nanbeige3b"), "Q4_0", matrix -> matrix);
    var notices = new ArrayList<String>();
    // A slot takes 4,096 bytes for each position.
    assertThat(fit(program, Settings.defaults().withListener(Fixtures.into(notices))).context())
        .isEqualTo(32_768);
    assertThat(notices).anyMatch(notice -> notice.contains("32,768 tokens"));
    assertFails(
        Status.UNSUPPORTED,
        "Lower --context",
        () -> fit(program, Fixtures.quiet().withContext(40_000)));
  }

  @Test
  void matricesInSeveralPiecesGiveTheSameLogits() {
    long range = 8 << 20;
    Program program =
        program(
            new SyntheticModel("llama", 512, 2100, 1, 1, 1, 32, 4200, false, 1),
            "F32",
            matrix -> matrix);
    var plan = new WeightPlan(program, range);
    assertThat(plan.stacks().stream().filter(stack -> plan.pieces(stack).size() > 1)).hasSize(2);
    assertMatchesTheCpu(
        new VulkanBackend(traits -> narrowed(traits, range)), program, Products.FEW + 1, 1);
  }

  @Test
  void theWidestPublishedRowsStayWithinLavapipesLimitOnLoops() {
    assertMatchesTheCpu(
        new VulkanBackend(Traits::portable),
        program(
            new SyntheticModel("llama", 32, 32_768, 1, 1, 1, 32, 1024, false, 1),
            "F16",
            matrix -> matrix),
        Products.FEW + 1);
  }

  @Test
  void inputsWiderThanSharedMemoryAreStagedInChunks() {
    assertMatchesTheCpu(
        new VulkanBackend(traits -> traits.withoutMatrices(traits.subgroup() > 0)),
        program(
            new SyntheticModel("llama", 32, 12_832, 1, 1, 1, 32, 1024, false, 1),
            "Q4_0",
            matrix -> matrix),
        1,
        3);
  }

  @Test
  void aGateAndUpOfDifferentFormatsAreMultipliedApart() {
    var shape = new SyntheticModel("llama", 64, 96, 1, 1, 1, 512, 1024, false, 1);
    try (Checkpoint other = shape.checkpoint("Q8_0")) {
      Program program =
          program(
              shape,
              "F16",
              matrix ->
                  matrix.name().matches(".*(ffn_up|attn_k).*")
                      ? other.tensors().get(matrix.name())
                      : matrix);
      assertThat(program.matrices().stream().filter(matrix -> matrix.format().isQuantised()))
          .hasSize(2);
      assertMatchesTheCpu(new VulkanBackend(), program, Products.FEW + 1, 1);
    }
  }

  @Test
  void keysAndValuesSurviveTheCachesGrowth() {
    // A page takes 512 KB, so there are 256 at first.
    Program program =
        program(
            new SyntheticModel("llama", 32, 32, 2, 16, 16, 64, 1024, false, 1),
            "F16",
            matrix -> matrix);
    try (Runner runner =
            new VulkanBackend().load(program, Devices.first(), Fixtures.quiet().withContext(1024));
        Arena arena = Arena.ofConfined()) {
      MemorySegment page = arena.allocate(runner.pageBytes());
      MemorySegment back = arena.allocate(runner.pageBytes());
      for (int i = 0; i < page.byteSize() / 4; i++) page.setAtIndex(JAVA_INT, i, i);
      runner.writePage(3, page);
      int before = runner.backedPages();
      runner.writePage(before, back);
      runner.readPage(3, back);
      assertThat(runner.backedPages()).isGreaterThan(before);
      assertThat(back.mismatch(page)).isEqualTo(-1);
    }
  }
}
