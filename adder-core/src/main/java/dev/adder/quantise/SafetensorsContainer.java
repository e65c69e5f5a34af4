package dev.adder.quantise;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.adder.format.Checkpoint;
import dev.adder.format.FileLayout;
import dev.adder.format.GgufHeader;
import dev.adder.format.SafetensorsLayout;
import dev.adder.format.SentenceModule;
import dev.adder.format.Sidecars;
import dev.adder.tensor.Tensor;
import dev.adder.tensor.WeightFormat;
import dev.adder.text.TextFiles;
import java.lang.foreign.MemorySegment;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** Adder's own file, which keeps the source's names, configuration and tokenizer as they are. */
final class SafetensorsContainer implements Container {
  @Override
  public Mix usual() {
    return Mix.Q4_G64;
  }

  // Q4_G64 and its kin decode fastest, but the others reach lower and have finer scales.
  @Override
  public List<WeightFormat> ladder() {
    return List.of(
        WeightFormat.IQ2_XXS,
        WeightFormat.IQ2_XS,
        WeightFormat.IQ2_S,
        WeightFormat.Q2_K,
        WeightFormat.IQ3_XXS,
        WeightFormat.Q3_K,
        WeightFormat.IQ3_S,
        WeightFormat.Q4_G64,
        WeightFormat.IQ4_XS,
        WeightFormat.IQ4_NL,
        WeightFormat.Q4_K,
        WeightFormat.Q5_G64,
        WeightFormat.Q5_K,
        WeightFormat.Q6_G64,
        WeightFormat.Q6_K,
        WeightFormat.W8_G32);
  }

  @Override
  public void check(Mix mix) {}

  @Override
  public SourceModel translate(Checkpoint source) {
    return new SourceModel(source);
  }

  @Override
  public WeightFormat stored(Tensor tensor, WeightFormat wanted) {
    return wanted;
  }

  @Override
  public FileLayout layout(
      Checkpoint model, TextFiles text, @Nullable Mix mix, boolean hasQuality) {
    Map<String, MemorySegment> files = text.packed();
    if (model.hasGgufNames()) {
      var header =
          new GgufHeader()
              .copy(
                  model.sidecars(),
                  Sidecars.GGUF_HEADER,
                  key -> !key.matches("(tokenizer|split|adder)\\..*"));
      files.put(Sidecars.GGUF_HEADER, header.asSidecars(model.path()).bytes(Sidecars.GGUF_HEADER));
    } else {
      files.putAll(model.sidecars().copies(SentenceModule.filesIn(model.sidecars())));
      files.put(
          Sidecars.CONFIG,
          MemorySegment.ofArray(
              model.metadata().with(FileLayout.QUALITY, null).toJson().getBytes(UTF_8)));
    }
    return new SafetensorsLayout(List.copyOf(model.tensors().values()), files);
  }
}
