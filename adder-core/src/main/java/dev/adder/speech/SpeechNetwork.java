package dev.adder.speech;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;

import dev.adder.Settings;
import dev.adder.Status;
import dev.adder.backend.Backend;
import dev.adder.backend.Batch;
import dev.adder.backend.Capacity;
import dev.adder.backend.Runner;
import dev.adder.engine.Backends;
import dev.adder.io.Sizes;
import dev.adder.model.Whisper;
import dev.adder.program.Buffer;
import dev.adder.program.Heads;
import dev.adder.program.Program;
import dev.adder.program.Step;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BooleanSupplier;
import java.util.stream.IntStream;

/**
 * Whisper's programs on a device, for one thread. The decoder's pages are cut into places, each for
 * a window's text and sound.
 */
final class SpeechNetwork implements AutoCloseable {
  private static final int PLACES_ON_HOST = 8;
  private static final int PLACES_ON_GPU = 64;
  private static final int WINDOWS_ON_GPU = 4;

  /**
   * A window's spectrogram, the place that it is to fill, and whether words will be timed in it.
   */
  record Window(float[] spectrogram, int place, boolean givesKeys) {}

  /** A pass, and how far the decoder has come with it. */
  static final class Reading {
    final Pass pass;
    private final int place;
    private int done;

    Reading(Pass pass, int place) {
      this.pass = pass;
      this.place = place;
    }

    boolean hasEnded() {
      return done == pass.tokens.size();
    }
  }

  /** A program on a device, with the memory through which its rows come and go. */
  private record Stage(Program program, Runner runner, Batch batch) {
    static Stage of(Program program, Runner runner) {
      var batch = new Batch(runner.capacity());
      batch.exchange(roomFor(program.inputRows(), runner), roomFor(program.outputRows(), runner));
      return new Stage(program, runner, batch);
    }

    private static List<MemorySegment> roomFor(List<Buffer> buffers, Runner runner) {
      List<MemorySegment> all =
          buffers.stream().map(buffer -> Batch.room(buffer, runner.capacity().rows())).toList();
      all.forEach(runner::pin);
      return all;
    }

    void run(int sequences, int rows, boolean givesResults, BooleanSupplier cancelled) {
      int each = Math.ceilDiv(rows, Batch.PAGE);
      batch.reset(cancelled);
      if (!givesResults) batch.spareResults();
      for (int i = 0; i < sequences; i++) {
        int[] pages = IntStream.range(i * each, (i + 1) * each).toArray();
        for (int row = 0; row < rows; row++) batch.add(0, row, pages, false);
      }
      runner.run(batch);
    }

    MemorySegment results(Buffer buffer) {
      return batch.results().get(program.outputRows().indexOf(buffer));
    }
  }

  final int rows;
  final int textPositions;
  final Heads heads;
  final int places;
  final int pagesOfPlace;

  /** How many windows the encoder takes at once. */
  final int windows;

  private final SpeechPrograms programs;
  private final List<Runner> runners = new ArrayList<>();
  private final Stage encoder;
  private final Stage projector;
  private final Stage decoder;
  private final int[][] tables;

  private final ThreadLocal<float[]> logits;

  static SpeechNetwork load(SpeechPrograms programs, Settings settings) {
    List<Backends.Target> named = Backends.choose(settings);
    if (named.size() > 1)
      throw Status.UNSUPPORTED.error("Speech is transcribed on one device. Name only one.");
    return Backends.onFirstThatTakes(
        named.getFirst(),
        settings,
        target -> new SpeechNetwork(programs, target, settings),
        settings.listener()::notice);
  }

  private SpeechNetwork(SpeechPrograms programs, Backends.Target target, Settings settings) {
    boolean isOnHost = target.backend().isHost();
    this.programs = programs;
    Whisper whisper = programs.whisper();
    rows = whisper.rows();
    textPositions = whisper.textPositions();
    heads = whisper.decoderHeads();
    pagesOfPlace = Math.ceilDiv(programs.decoder().maxPositions(), Batch.PAGE);
    try {
      Backend backend = target.backend();
      Program decoding = programs.decoderFor(backend);
      Settings ofEncoder = settings.withParallel(isOnHost ? 1 : WINDOWS_ON_GPU).withContext(rows);
      // A chunk is then at least a page.
      Settings ofProjector =
          settings.withParallel(Batch.PAGE).withContext(programs.projector().maxPositions());
      Settings ofDecoder =
          settings
              .withParallel(settings.parallel().orElse(isOnHost ? PLACES_ON_HOST : PLACES_ON_GPU))
              .withContext(programs.decoder().maxPositions());
      long others =
          SpeechPrograms.bytes(programs.projector(), backend, ofProjector)
              + SpeechPrograms.bytes(programs.encoder(), backend, ofEncoder);
      checkRoom(others + SpeechPrograms.bytes(decoding, backend, ofDecoder), target, settings);
      encoder = load(programs.encoder(), target, ofEncoder);
      projector = load(programs.projector(), target, ofProjector);
      decoder =
          load(
              decoding,
              target,
              settings.maxMemoryMb().isEmpty()
                  ? ofDecoder
                  : ofDecoder.withMaxMemoryMb(
                      Math.ceilDiv((settings.maxMemoryMb().getAsLong() << 20) - others, 1 << 20)));
      places =
          Math.min(
              ofDecoder.parallel().orElseThrow(), decoder.runner.capacity().pages() / pagesOfPlace);
      Capacity room = encoder.runner.capacity();
      windows =
          Math.clamp(
              Math.min(room.rows() / rows, room.pages() / Math.ceilDiv(rows, Batch.PAGE)),
              1,
              ofEncoder.parallel().orElseThrow());
      writePositions(whisper.positions());

      decoder.runner.warmUp();
    } catch (RuntimeException | Error e) {
      close();
      throw e;
    }
    tables =
        IntStream.range(0, places)
            .mapToObj(
                place ->
                    IntStream.range(place * pagesOfPlace, (place + 1) * pagesOfPlace).toArray())
            .toArray(int[][]::new);
    logits = ThreadLocal.withInitial(() -> new float[programs.decoder().vocabulary()]);
  }

  String description() {
    return decoder.runner.description();
  }

  long heldBytes() {
    return List.of(encoder, projector, decoder).stream()
        .mapToLong(each -> each.program.weightBytes() + each.runner.cacheBytes())
        .sum();
  }

  /**
   * Fills places with windows of sound. For each that asks, it returns the keys of the heads that
   * follow time, by head, dimension and row.
   */
  List<float[][][]> hear(List<Window> all, BooleanSupplier cancelled) {
    IntStream.range(0, all.size())
        .parallel()
        .forEach(i -> writeFrames(all.get(i).spectrogram, i * rows));
    encoder.run(all.size(), rows, true, cancelled);
    return IntStream.range(0, all.size())
        .mapToObj(i -> project(all.get(i), i * rows, cancelled))
        .toList();
  }

  private float[][][] project(Window window, int firstRow, BooleanSupplier cancelled) {
    float[][][] keys =
        new float[window.givesKeys ? programs.timingHeads().size() : 0][heads.size()][rows];
    Buffer encoded = encoder.program.outputRows().getFirst();
    int chunk =
        Math.min(programs.projector().maxPositions(), projector.runner.capacity().rows())
            / Batch.PAGE
            * Batch.PAGE;
    int firstPage = pagesOfPlace - Math.ceilDiv(rows, Batch.PAGE);
    for (int first = 0; first < rows; first += chunk) {
      int count = Math.min(chunk, rows - first);
      projector.batch.exchange(
          List.of(encoded.slice(encoder.results(encoded), firstRow + first, count)),
          projector.batch.results());
      projector.run(1, count, window.givesKeys, cancelled);
      for (int i = 0; i * Batch.PAGE < count; i++)
        decoder.runner.copyPage(
            projector.runner, i, tables[window.place][firstPage + first / Batch.PAGE + i]);
      for (int head = 0; head < keys.length; head++)
        copyKeys(programs.timingHeads().get(head), count, keys[head], first);
    }
    return keys;
  }

  /** Takes each pass as far as a batch has room for, and gives them the logits that they want. */
  void step(List<Reading> readings, BooleanSupplier cancelled) {
    Batch batch = decoder.batch;
    batch.reset(cancelled);
    var askers = new LinkedHashMap<Pass, List<Integer>>();
    for (Reading each : readings) {
      while (!each.hasEnded()
          && batch.rows() < decoder.runner.capacity().rows()
          && batch.outputs() < decoder.runner.capacity().outputs()) {
        boolean asks = each.pass.wantsLogits(each.done);
        batch.add(each.pass.tokens.get(each.done), each.done++, tables[each.place], asks);
        if (asks)
          askers.computeIfAbsent(each.pass, _ -> new ArrayList<>()).add(batch.outputs() - 1);
      }
    }
    if (askers.keySet().stream().noneMatch(Pass::wantsQueries)) batch.spareResults();
    decoder.runner.run(batch);
    // One core would keep a GPU waiting.
    List<Map.Entry<Pass, List<Integer>>> all = List.copyOf(askers.entrySet());
    (decoder.runner.shareLogits(batch.outputs()) ? all.parallelStream() : all.stream())
        .forEach(each -> each.getValue().forEach(output -> give(each.getKey(), output)));
  }

  private void give(Pass pass, int output) {
    int row = decoder.batch.outputRow(output);
    float[] own = logits.get();
    decoder.runner.logits(output, own);
    pass.take(decoder.batch.position(row), own, () -> queries(row));
  }

  @Override
  public void close() {
    runners.forEach(Runner::close);
  }

  private Stage load(Program program, Backends.Target target, Settings settings) {
    runners.add(target.load(program, settings));
    return Stage.of(program, runners.getLast());
  }

  private static void checkRoom(long bytes, Backends.Target target, Settings settings) {
    long room = target.room(settings);
    if (bytes > room)
      throw Status.OUT_OF_MEMORY.error(
          "The model needs %s, but there is room for %s. Use a smaller one, or see --max-memory and"
              + " --reserve-memory.",
          Sizes.megabytes(bytes), Sizes.megabytes(Math.max(0, room)));
  }

  private void writePositions(float[] all) {
    Buffer buffer = encoder.program.inputRows().getFirst();
    for (int row = 0; row < windows * rows; row++)
      MemorySegment.copy(
          all,
          row % rows * buffer.width(),
          buffer.slice(encoder.batch.inputs().getFirst(), row, 1),
          JAVA_FLOAT,
          0,
          buffer.width());
  }

  // Frames beyond either end stay zero.
  private void writeFrames(float[] spectrogram, int firstRow) {
    Buffer buffer = encoder.program.inputRows().getLast();
    MemorySegment all = buffer.slice(encoder.batch.inputs().getLast(), firstRow, rows);
    int bands = programs.whisper().melBands();
    for (int row = 0; row < rows; row++) {
      int first = (2 * row - 2) * bands;
      int from = Math.max(0, first);
      int to = Math.min(spectrogram.length, first + Whisper.FRAMES_A_ROW * bands);
      MemorySegment.copy(
          spectrogram, from, buffer.slice(all, row, 1), JAVA_FLOAT, 4L * (from - first), to - from);
    }
    all.setAtIndex(JAVA_FLOAT, buffer.width() - 1, 1);
  }

  private void copyKeys(SpeechPrograms.Head head, int count, float[][] into, int first) {
    Buffer buffer = projector.program.attentions().get(head.layer()).keys();
    MemorySegment all = projector.results(buffer);
    for (int row = 0; row < count; row++) {
      float[] key = headIn(buffer.slice(all, row, 1), head);
      for (int d = 0; d < key.length; d++) into[d][first + row] = key[d];
    }
  }

  private float[][] queries(int row) {
    List<Step.CrossAttention> steps = decoder.program.stepsOf(Step.CrossAttention.class);
    return programs.timingHeads().stream()
        .map(
            head -> {
              Buffer buffer = steps.get(head.layer()).queries();
              return headIn(buffer.slice(decoder.results(buffer), row, 1), head);
            })
        .toArray(float[][]::new);
  }

  private float[] headIn(MemorySegment row, SpeechPrograms.Head head) {
    return row.asSlice(4L * head.index() * heads.size(), 4L * heads.size()).toArray(JAVA_FLOAT);
  }
}
