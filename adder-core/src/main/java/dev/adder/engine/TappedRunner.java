package dev.adder.engine;

import dev.adder.Settings;
import dev.adder.backend.Batch;
import dev.adder.backend.Capacity;
import dev.adder.backend.RowStore;
import dev.adder.backend.Runner;
import dev.adder.program.Buffer;
import dev.adder.program.DraftHead;
import dev.adder.program.Program;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.function.BiFunction;

/**
 * Runs a model, and stores every row's streams for a draft head. The head is loaded beside it, and
 * has its share of each page, so whatever caches a prompt caches the head's keys and values too.
 */
final class TappedRunner extends JointRunner {
  private static final int[] NO_INPUTS = {};

  private final DraftHead head;
  private final Runner model;
  private final Capacity capacity;
  private final RowStore store;
  private final RowStore.Port port;
  private final int[] places;
  private int nextPlace;
  private Runnable beforeReuse = () -> {};

  private TappedRunner(DraftHead head, List<Program> programs, List<Runner> runners) {
    super(programs, runners, runners.getFirst());
    this.head = head;
    model = runners.getFirst();
    // Only the model takes a whole batch, such as all of a picture's rows, at once.
    capacity = shared(model.capacity().rows());
    places = new int[capacity.rows()];
    int width =
        programs.stream()
            .mapToInt(program -> program.outputRows().stream().mapToInt(Buffer::width).sum())
            .max()
            .orElseThrow();
    store = model.storeRows(firstSparePlace() + capacity.outputs(), width, head.embedding());
    port = store.connect(programs.getFirst(), model, false);
  }

  /**
   * Loads the head on the last of some devices.
   *
   * @param placement loads the model
   */
  static TappedRunner load(
      Program model,
      DraftHead head,
      List<Backends.Target> targets,
      BiFunction<Program, Settings, Runner> placement,
      Settings settings) {
    var programs = new ArrayList<>(List.of(head.tap(model)));
    programs.addAll(head.programs());
    // A back end that knows of a draft gets ready for several rows from the start.
    List<Settings> shares =
        MemoryShares.of(programs, targets, settings.withDraft(Settings.DRAFT_MTP));
    var runners = new ArrayList<Runner>();
    try {
      for (int i = 1; i < programs.size(); i++)
        runners.add(targets.getLast().load(programs.get(i), Silence.of(shares.get(i))));
      runners.addFirst(placement.apply(programs.getFirst(), shares.getFirst()));
      var loaded = new TappedRunner(head, programs, runners);
      if (loaded.capacity.context() < loaded.model.capacity().context())
        settings
            .listener()
            .notice(
                String.format(
                    Locale.ROOT,
                    "The context is %,d tokens, to leave the draft head its share.",
                    loaded.capacity.context()));
      return loaded;
    } catch (RuntimeException | Error e) {
      runners.forEach(Runner::close);
      throw e;
    }
  }

  DraftHead head() {
    return head;
  }

  /** Returns the stages of {@link DraftHead#programs}. */
  List<Stage> headStages() {
    return stages.subList(1, stages.size());
  }

  RowStore store() {
    return store;
  }

  /** Returns where the store has the streams of one of the last batch's rows. */
  int placeOf(int row) {
    return places[row];
  }

  /** Returns the first of the places that streams never take; there is one for each output. */
  int firstSparePlace() {
    return capacity.rows();
  }

  /** Names who must hear that the stored streams are about to be written over. */
  void beforeReuse(Runnable listener) {
    beforeReuse = listener;
  }

  @Override
  public void run(Batch batch) {
    if (nextPlace + batch.rows() > firstSparePlace()) {
      beforeReuse.run();
      nextPlace = 0;
    }
    for (int row = 0; row < batch.rows(); row++) places[row] = nextPlace++;
    port.run(batch, NO_INPUTS, places);
  }

  @Override
  public Capacity capacity() {
    return capacity;
  }

  @Override
  String label(Stage stage) {
    return stage.equals(stages.getFirst()) ? "" : "draft head, ";
  }

  @Override
  public String description() {
    return model.description() + ", with a draft head";
  }

  @Override
  public double slowestRate() {
    return model.slowestRate();
  }

  @Override
  public boolean worksInTiles() {
    return model.worksInTiles();
  }

  @Override
  public boolean takesPictures() {
    return model.takesPictures();
  }

  @Override
  public double measureBandwidth() {
    return model.measureBandwidth();
  }

  @Override
  public String pageLayout() {
    return model.pageLayout() + " with a head, in " + pageBytes();
  }
}
