package dev.adder.quantise;

import static java.util.Objects.requireNonNull;

import dev.adder.Status;
import dev.adder.format.Checkpoint;
import dev.adder.format.FileLayout;
import dev.adder.format.ViperLayout;
import dev.adder.model.Architecture;
import dev.adder.model.Config;
import dev.adder.model.GgufNames;
import dev.adder.program.Activation;
import dev.adder.program.Heads;
import dev.adder.program.Norm;
import dev.adder.program.Program;
import dev.adder.program.Rotary;
import dev.adder.program.Step;
import dev.adder.tensor.Tensor;
import dev.adder.tensor.WeightFormat;
import dev.adder.text.TextFiles;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Objects;
import java.util.function.IntUnaryOperator;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Viper's file: a Nanbeige whose matrices are Q4_G64, and whose other tensors are BF16. */
final class ViperContainer implements Container {
  private static final float EPSILON = 1e-5f;
  private static final double THETA = 7e7;

  @Override
  public Mix usual() {
    return Mix.Q4_G64;
  }

  @Override
  public List<WeightFormat> ladder() {
    return List.of(WeightFormat.Q4_G64);
  }

  @Override
  public void check(Mix mix) {
    if (mix != Mix.Q4_G64)
      throw Status.INVALID_ARGUMENT.error(
          "A .viper file holds Q4_G64 only. Use that, or write %s to a .safetensors file.", mix);
  }

  @Override
  public SourceModel translate(Checkpoint source) {
    var model = new SourceModel(source);
    if (!fits(new Config(source), model.program()))
      throw Status.UNSUPPORTED.error(
          "A .viper file holds only a Nanbeige with Nanbeige4.2's norms and rotation, and rows in"
              + " multiples of 64; %s is none. Write a .safetensors or .gguf file.",
          source.path());
    Tensor embedding = model.tensors().getFirst();
    if (!model.isHead(embedding)) return model;
    Tensor head = embedding.named(source.hasGgufNames() ? "output.weight" : "lm_head.weight");
    return new SourceModel(
        model
            .checkpoint()
            .with(
                model.checkpoint().kind(),
                Stream.concat(model.tensors().stream(), Stream.of(head)).toList()));
  }

  private static boolean fits(Config config, Program program) {
    if (!config.architecture().equals("nanbeige")) return false;
    Rotary rotary = program.rotaries().getFirst();
    int last = rotary.pairs() - 1;
    return Math.abs(
                rotary.frequencies()[last] * Math.pow(THETA, (double) last / rotary.pairs()) - 1)
            < 1e-4
        && rotary.magnitude() == 1
        && requireNonNull(program.linears().getFirst().norm()).epsilon() == EPSILON
        && program.steps().stream().filter(Step.Normalise.class::isInstance).count()
            == program.attentions().size() / config.layers() - 1
        && program.attentions().stream()
            .allMatch(
                step ->
                    step.heads().window() == Heads.NO_WINDOW
                        && step.heads().size() == 2 * rotary.pairs())
        && program.products().stream()
            .allMatch(
                product ->
                    product.projection().bias() == null
                        && product.activation() != Activation.GELU_TANH
                        && product.projection().weight().columns() % 64 == 0);
  }

  @Override
  public WeightFormat stored(Tensor tensor, WeightFormat wanted) {
    return tensor.rows() == 1 || GgufNames.role(tensor.name()).equals("token_embd")
        ? WeightFormat.BF16
        : WeightFormat.Q4_G64;
  }

  @Override
  public FileLayout layout(
      Checkpoint model, TextFiles text, @Nullable Mix mix, boolean hasQuality) {
    Program program = Architecture.programOf(model, matrix -> matrix);
    List<Tensor> matrices = program.matrices();
    List<Tensor> norms =
        program.linears().stream()
            .map(Step.Linear::norm)
            .filter(Objects::nonNull)
            .map(Norm::weight)
            .toList();
    var blobs = new ArrayList<>(matrices.subList(0, matrices.size() - 1));
    blobs.addAll(List.of(program.tensors().getFirst(), matrices.getLast(), norms.getLast()));
    blobs.addAll(norms.subList(0, norms.size() - 1));
    Heads heads = program.attentions().getFirst().heads();
    int size = heads.size();
    var reordered = new HashMap<Tensor, IntUnaryOperator>();
    for (Tensor matrix : matrices) {
      if (program.rotaries().getFirst().interleaved()
          && List.of("attn_q", "attn_k").contains(GgufNames.role(matrix.name())))
        reordered.put(matrix, row -> row / size * size + row % size / 2 + row % 2 * (size / 2));
    }
    int layers = new Config(model).layers();
    int[] sizes = {
      layers,
      program.attentions().size() / layers,
      matrices.getFirst().columns(),
      matrices.get(4).rows(),
      heads.queries(),
      heads.keys(),
      size,
      program.vocabulary(),
      program.maxPositions()
    };
    return new ViperLayout(sizes, blobs, reordered);
  }
}
