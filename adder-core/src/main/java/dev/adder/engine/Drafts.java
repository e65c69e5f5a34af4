package dev.adder.engine;

import dev.adder.Settings;
import dev.adder.Status;
import dev.adder.backend.reference.ReferenceBackend;
import dev.adder.format.Checkpoint;
import dev.adder.io.MappedFile;
import dev.adder.model.Config;
import dev.adder.model.Eagle3;
import dev.adder.model.Mtp;
import dev.adder.program.DraftHead;
import dev.adder.program.Program;
import dev.adder.quantise.Rounding;
import dev.adder.tensor.WeightFormat;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Finds the draft that the settings name, or that a model gets by default, and owns its files. */
final class Drafts implements AutoCloseable {

  private final Checkpoint own;
  private final Settings settings;
  private final String name;
  private @Nullable Checkpoint separateHead;

  Drafts(Checkpoint own, Settings settings) {
    this.own = own;
    this.settings = settings;
    name = settings.draft().orElse("");
  }

  /** Says whether no other model has to be found or loaded. */
  boolean areQuick() {
    return List.of("", Settings.DRAFT_NONE, Settings.DRAFT_NGRAM).contains(name);
  }

  boolean isDefault() {
    return name.isEmpty();
  }

  /** Makes the drafter, unless there is none or it is a head, which loads with its model. */
  Optional<Drafter> standalone(Program model) {
    if (name.equals(Settings.DRAFT_NGRAM)) return Optional.of(LookupGuesser::new);
    if (name.equals(Settings.DRAFT_LOOP))
      return Optional.of(new ModelDrafter(name, Checkpoint.open(own.path()), model, settings));
    if (name.equals(Settings.DRAFT_MTP) && !Mtp.isIn(own))
      throw Status.INVALID_ARGUMENT.error(
          "%s has no head for multi-token prediction. Use a file that keeps it, or --draft ngram.",
          own.path());
    if (areQuick() || name.equals(Settings.DRAFT_MTP) || separateHead != null)
      return Optional.empty();
    Checkpoint named = ModelFinder.open(name, settings.listener());
    try {
      if (Eagle3.isOf(named) || Mtp.isAllOf(named)) separateHead = named;
    } catch (RuntimeException e) {
      named.close();
      throw e;
    }
    return separateHead != null
        ? Optional.empty()
        : Optional.of(new ModelDrafter(name, named, model, settings));
  }

  /** Returns the head to load with a model on some devices. */
  Optional<DraftHead> head(Program model, List<Backends.Target> targets, Settings held) {
    if (!model.givesLogits()) return Optional.empty();
    if (separateHead != null && Eagle3.isOf(separateHead))
      return Optional.of(Eagle3.of(separateHead, model, new Config(own).ownLayers()));
    if (separateHead != null || name.equals(Settings.DRAFT_MTP)) return Optional.of(mtp(model));
    // The reference has no speed to gain.
    if (!isDefault()
        || !Mtp.isIn(own)
        || targets.stream().anyMatch(target -> target.backend() instanceof ReferenceBackend))
      return Optional.empty();
    return Optional.of(mtp(model)).filter(head -> hasRoom(model, head, targets.getLast(), held));
  }

  /**
   * Says whether answers that can be repeated must go without guesses. Only the CPU gives the same
   * bits whatever a step's rows, and whoever names a draft accepts that.
   */
  boolean sparesRepeatableAnswers(List<Backends.Target> targets) {
    return isDefault() && !targets.stream().allMatch(target -> target.backend().isHost());
  }

  List<MappedFile> headFiles() {
    return (separateHead == null ? own : separateHead).files();
  }

  // Guesses change no answer, so a quantised model's head need not be much finer than the model.
  private DraftHead mtp(Program model) {
    boolean rounds = WeightFormat.valueOf(model.mainFormat()).isQuantised();
    return Mtp.of(
        separateHead == null ? own : separateHead,
        model,
        matrix ->
            rounds
                    && !matrix.format().isQuantised()
                    && matrix.columns() % WeightFormat.Q8_0.blockWeights() == 0
                ? Rounding.apply(matrix, WeightFormat.Q8_0)
                : matrix);
  }

  // A head that nobody asked for must not cost a usual context its memory, or experts theirs.
  private static boolean hasRoom(
      Program model, DraftHead head, Backends.Target target, Settings held) {
    int context = Demand.context(model, held);
    return Stream.concat(Stream.of(model), head.programs().stream())
            .mapToLong(program -> target.backend().footprint(program, held).bytes(context))
            .sum()
        <= target.room(held) - target.room(held) / 8;
  }

  @Override
  public void close() {
    if (separateHead != null) separateHead.close();
    separateHead = null;
  }
}
