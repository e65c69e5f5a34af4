package dev.adder.quantise;

import static java.util.Objects.requireNonNull;

import dev.adder.Settings;
import dev.adder.Status;
import dev.adder.backend.MemoryBudget;
import dev.adder.format.Checkpoint;
import dev.adder.format.FileLayout;
import dev.adder.io.AtomicFile;
import dev.adder.io.Json;
import dev.adder.io.Outputs;
import dev.adder.model.Architecture;
import dev.adder.tensor.Tensor;
import dev.adder.tensor.WeightFormat;
import dev.adder.text.TextFiles;
import dev.adder.text.TextProfile;
import java.lang.foreign.MemorySegment;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/** One model on its way to a file of some kind and type. */
public final class Conversion {
  /** The name of the type that gives each tensor its own format. */
  public static final String AUTO = "auto";

  /** What was written; it has no quality if it never was rounded. */
  public record Result(long bytes, Map<WeightFormat, Long> tensors, Optional<Quality> quality) {}

  private final Checkpoint source;
  private final TextFiles text;
  private final Container container;
  private final Settings settings;
  private final SourceModel model;
  private final Trials trials;
  private Optional<String> calibrationText = Optional.of(Trials.builtIn("calibration.txt"));
  private @Nullable Calibration calibration;
  private Map<String, WeightFormat> formats = Map.of();
  private @Nullable Mix mix;
  private String label = "";
  private boolean keepsDraftHead = true;

  /** Starts a conversion that changes no more than the kind of file demands. */
  public Conversion(Checkpoint source, TextFiles text, Container container, Settings settings) {
    this.source = source;
    this.text = text;
    this.container = container;
    this.settings = settings;
    if (Architecture.programOf(source, matrix -> matrix).experts().stream()
        .anyMatch(expert -> !source.tensors().containsKey(expert.down().weight().storedName())))
      throw Status.UNSUPPORTED.error(
          "%s stores its experts with a row for each input, which Adder does not round or convert."
              + " Use it as it is, or a quantised GGUF of it.",
          source.path());
    model = container.translate(source);
    trials = new Trials(settings, text.hasTokenizer() ? TextProfile.of(text).tokenizer() : null);
  }

  /** Replaces the built-in calibration text, or with none does without. */
  public void calibrateOn(Optional<String> given) {
    if (given.isPresent() && !trials.readsText())
      throw Status.NOT_FOUND.error(
          "%s has no tokenizer to read the calibration text with. Name one with --tokenizer.",
          source.path());
    if (given.isPresent() && given.get().isBlank())
      throw Status.INVALID_ARGUMENT.error(
          "The calibration text is empty. Give a few pages, or leave out --calibrate.");
    calibrationText = given;
  }

  /**
   * Returns the type that lossy quality picks when nothing else is said. Vectors that are stored
   * deserve eight bits.
   */
  public Mix usual() {
    return model.program().givesLogits() ? container.usual() : Mix.Q8_0;
  }

  /** Asks for a type, for all tensors or only those that it makes smaller. */
  public void use(Mix type, boolean onlyToShrink) {
    container.check(type);
    mix = type;
    label = type.name();
    formats = new HashMap<>(type.formats(model));
    for (Tensor tensor : model.tensors()) {
      if (onlyToShrink && format(tensor).bytes(tensor.columns()) >= tensor.rowBytes())
        formats.remove(tensor.name());
    }
  }

  /** Is for a copy that runs beside its source, which has the head. */
  void leaveOutDraftHead() {
    keepsDraftHead = false;
  }

  /** Says whether tensors may differ freely in their formats, as a layer's experts may not. */
  boolean canFit() {
    return model.program().mixtures().isEmpty();
  }

  /** Asks for the best formats that fit a budget. */
  public void fit(Budget budget) {
    if (!canFit())
      throw Status.UNSUPPORTED.error(
          "A mixture of experts cannot be fitted to a size. Name a type for --weights, such as %s.",
          usual());
    requireConsent("a size that fits");
    label = "a mix that fits " + (budget.room() >> 20) + " MB";
    mix = null;
    formats =
        new Choices(model, container, budget, trials)
            .best(
                () -> {
                  WeightCheck.rounds(model.tensors(), Map.of(), trials);
                  return calibration();
                });
  }

  /**
   * Says whether the model, as asked for so far, fits a budget at the shortest context that a load
   * accepts.
   */
  boolean fits(Budget budget) {
    return budget.needed(model, formats, MemoryBudget.shortestContext(model.program(), settings))
        <= budget.room();
  }

  boolean changesAnything() {
    return model.tensors().stream().anyMatch(tensor -> format(tensor) != tensor.format());
  }

  /** Writes the file under a temporary name, measures it there, and then renames it. */
  public Result write(Path file) {
    Outputs.refuseInputs(file, source.paths());
    Map<String, WeightFormat> all =
        model.tensors().stream().collect(Collectors.toMap(Tensor::name, this::format));
    if (model.tensors().stream()
        .anyMatch(tensor -> format(tensor).isQuantised() && format(tensor) != tensor.format()))
      requireConsent(label());
    long size =
        container
            .layout(
                whole(model.with(tensor -> Rounding.apply(tensor, format(tensor)))),
                text,
                mix,
                true)
            .size();
    AtomicFile.makeRoom(file, size);
    boolean rounds = WeightCheck.rounds(model.tensors(), all, trials);
    if (rounds) requireConsent(label());
    var quality = new AtomicReference<>(Quality.of(source));
    FileLayout layout =
        container.layout(whole(rounded()), text, mix, rounds || Quality.of(source).isPresent());
    AtomicFile.draft(
        file,
        (out, temporary) -> {
          layout.writeFrame(out, "");
          Pieces.forEach(
              layout.tensors(),
              trials.threads(),
              (done, total) -> settings.listener().working("writing", done, total),
              (tensor, first, rows) ->
                  layout.writeRows(
                      out, tensor, first, rows.source().read(0, rows.rows(), MemorySegment.NULL)));
          calibration = null;
          try (Checkpoint written = Checkpoint.open(temporary)) {
            if (rounds) quality.set(Optional.of(measure(written)));
          }
          requireNonNull(quality.get())
              .ifPresent(measured -> layout.writeFrame(out, Json.write(measured.asJson())));
          source.checkUnchanged();
        });
    return new Result(
        layout.size(),
        all.values().stream()
            .collect(Collectors.groupingBy(format -> format, TreeMap::new, Collectors.counting())),
        requireNonNull(quality.get()));
  }

  private Checkpoint whole(Checkpoint view) {
    if (!keepsDraftHead) return view;
    // Guesses change no answer, so the head needs no measuring; but it stays as it is if all does.
    Mix type = mix != null ? mix : changesAnything() && !label.isEmpty() ? usual() : null;
    return model.withDraftHead(
        view,
        tensor ->
            Rounding.apply(
                tensor,
                container.stored(
                    tensor, type == null ? tensor.format() : type.ofDraftHead(model, tensor))));
  }

  /** Returns a view of the source whose rows are rounded as they are read. */
  Checkpoint rounded() {
    return model.with(
        tensor ->
            format(tensor).hasIntegerLevels() && format(tensor) != tensor.format()
                ? calibration().round(tensor, format(tensor))
                : Rounding.apply(tensor, format(tensor)));
  }

  Quality measure(Checkpoint rounded) {
    return trials.measure(
        label(), model.program(), Architecture.programOf(rounded, matrix -> matrix));
  }

  private String label() {
    return label.isEmpty() ? usual().name() : label;
  }

  private WeightFormat format(Tensor tensor) {
    return container.stored(tensor, formats.getOrDefault(tensor.name(), tensor.format()));
  }

  private Calibration calibration() {
    if (calibration == null)
      calibration =
          calibrationText
              .filter(_ -> trials.readsText())
              .map(words -> Calibration.of(model.program(), words, trials))
              .orElse(Calibration.NONE);
    return calibration;
  }

  private void requireConsent(String type) {
    Precision.requireConsent(settings, "weights", type);
  }
}
