package dev.adder.quantise;

import dev.adder.Status;
import dev.adder.format.Checkpoint;
import dev.adder.format.FileLayout;
import dev.adder.tensor.Tensor;
import dev.adder.tensor.WeightFormat;
import dev.adder.text.TextFiles;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import org.jspecify.annotations.Nullable;

/** The kinds of file that a model can be written as. */
public sealed interface Container permits GgufContainer, SafetensorsContainer, ViperContainer {
  /** Picks one by a file's extension. */
  static Container of(Path file) {
    String name = file.toString().toLowerCase(Locale.ROOT);
    if (name.endsWith(".gguf")) return new GgufContainer();
    if (name.endsWith(".safetensors")) return new SafetensorsContainer();
    if (name.endsWith(".viper")) return new ViperContainer();
    throw Status.INVALID_ARGUMENT.error(
        "%s does not say what kind of file to write. End its name in .gguf, .safetensors or"
            + " .viper.",
        file);
  }

  /** Returns the type that lossy quality picks when nothing else is said. */
  Mix usual();

  /** Returns the quantised formats that "auto" chooses among, smallest first. */
  List<WeightFormat> ladder();

  /** Throws unless this kind of file holds a type. */
  void check(Mix mix);

  /** Returns the model under the names that the file will have. */
  SourceModel translate(Checkpoint source);

  /** Returns the format that the file has for a tensor which is wanted in another. */
  WeightFormat stored(Tensor tensor, WeightFormat wanted);

  FileLayout layout(Checkpoint model, TextFiles text, @Nullable Mix mix, boolean hasQuality);
}
