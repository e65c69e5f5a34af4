package dev.adder.model;

import dev.adder.AdderException;
import dev.adder.Status;
import dev.adder.format.Checkpoint;
import dev.adder.tensor.Tensor;
import java.util.function.Consumer;
import java.util.stream.Stream;

/** Finds a checkpoint's tensors by name, and says what is wrong when one is absent or misshapen. */
record StoredTensors(Checkpoint checkpoint, Consumer<Tensor> reader) {
  /** Stands for a row count that the file decides. */
  static final int ANY = -1;

  StoredTensors(Checkpoint checkpoint) {
    this(checkpoint, _ -> {});
  }

  boolean has(String name) {
    return isListed(stored(name));
  }

  /** Says whether a tensor is there, with rows of some length. */
  boolean hasColumns(String name, int columns) {
    Tensor tensor = checkpoint.tensors().get(stored(name));
    return tensor != null && tensor.columns() == columns;
  }

  boolean isQuantised(String name) {
    Tensor tensor = checkpoint.tensors().get(stored(name));
    return tensor != null && tensor.format().isQuantised();
  }

  private boolean isListed(String name) {
    return checkpoint.tensors().containsKey(name) || checkpoint.unreadable().containsKey(name);
  }

  // A model that also sees keeps its language model under one of three prefixes, and one with no
  // head
  // under none.
  private String stored(String name) {
    if (isListed(name)) return name;
    return Stream.of(
            "language_model." + name,
            "model.language_" + name,
            name.replaceFirst("^model\\.", "model.text_model."),
            name.replaceFirst("^model\\.", ""))
        .filter(this::isListed)
        .findFirst()
        .orElse(name);
  }

  Tensor get(String name, int rows, int columns) {
    Tensor tensor = checkpoint.tensors().get(stored(name));
    if (tensor == null) throw absent(stored(name));
    reader.accept(tensor);
    if (tensor.columns() != columns
        || (rows == ANY ? tensor.rows() < 1 || tensor.rows() > 1 << 24 : tensor.rows() != rows)) {
      throw Status.CORRUPT_MODEL.error(
          "In %s, %s is %d by %d, but the configuration calls for %s by %d. Download the model"
              + " again.",
          checkpoint.path(),
          name,
          tensor.rows(),
          tensor.columns(),
          rows == ANY ? "its rows" : rows,
          columns);
    }
    return tensor;
  }

  /** Returns a vector that may be stored in any shape. */
  Tensor flat(String name, int length) {
    Tensor tensor = checkpoint.tensors().get(stored(name));
    boolean fits = tensor != null && tensor.weights() == length && !tensor.format().isQuantised();
    return tensor != null && fits
        ? get(name, tensor.rows(), tensor.columns()).reshaped(1)
        : get(name, 1, length);
  }

  private AdderException absent(String name) {
    String type = checkpoint.unreadable().get(name);
    if (type != null) {
      return Status.UNSUPPORTED.error(
          "In %s, %s has the type %s, which Adder does not run. Use a Q4_K_M, Q8_0 or BF16 version"
              + " of the model.",
          checkpoint.path(), name, type);
    }
    if (checkpoint.metadata().has("quantization_config")) {
      return Status.UNSUPPORTED.error(
          "%s is quantised for another engine. Use the original model, or a GGUF of it.",
          checkpoint.path());
    }
    if (name.matches(".*ffn_(up|gate)\\.weight")
        && checkpoint.tensors().keySet().stream()
            .anyMatch(other -> other.contains("ffn_gate_inp"))) {
      return Status.UNSUPPORTED.error(
          "%s is a kind of mixture of experts that Adder does not run. Use one that the manual"
              + " lists, or a dense model.",
          checkpoint.path());
    }
    return Status.CORRUPT_MODEL.error(
        "%s lacks the tensor %s. Download the whole model again.", checkpoint.path(), name);
  }
}
