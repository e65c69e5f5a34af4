package dev.adder.backend.cpu;

import dev.adder.program.Activation;
import dev.adder.program.Program;
import dev.adder.program.Rotary;
import dev.adder.program.Step;
import dev.adder.tensor.Tensor;
import dev.adder.tensor.WeightFormat;
import java.lang.foreign.MemorySegment;
import java.util.ArrayList;
import java.util.List;

/** The C kernels for one instruction set. */
final class NativeKernels implements Kernels {
  private static final String AMX = "amx";

  private final NativeCalls library;
  private final boolean widensQuantised;
  private final long multiplyQuantised;
  private final String name;
  private final boolean hasBf16;
  private final boolean hasTiles;
  private final long pack;
  private final long normalise;
  private final long encode;
  private final long multiply;
  private final long finish;
  private final long rotate;
  private final long appendKv;
  private final long attend;
  private final long elementwise;
  private final long convolve;
  private final long deltaRule;
  private final long scan;
  private final long dotRows;
  private final long addRows;

  // Quantised weights may go to another instruction set's products.
  private NativeKernels(NativeCalls library, String shownName, String name, String forQuantised) {
    this.library = library;
    this.name = shownName;
    hasTiles = name.equals(AMX);
    hasBf16 = hasTiles || name.endsWith("bf16");
    widensQuantised = forQuantised.equals(AMX);
    multiplyQuantised = library.find("adder_multiply_" + forQuantised);
    pack = library.find("adder_pack");
    normalise = library.find("adder_normalise_" + name);
    encode = library.find("adder_encode_" + name);
    multiply = library.find("adder_multiply_" + name);
    finish = library.find("adder_finish_" + name);
    rotate = library.find("adder_rotate_" + name);
    appendKv = library.find("adder_append_kv_" + name);
    attend = library.find("adder_attend_" + name);
    elementwise = library.find("adder_elementwise_" + name);
    convolve = library.find("adder_convolve_" + name);
    deltaRule = library.find("adder_delta_rule_" + name);
    scan = library.find("adder_scan_" + name);
    dotRows = library.find("adder_dot_rows_" + name);
    addRows = library.find("adder_add_rows_" + name);
  }

  /**
   * Returns kernels for each instruction set that the library and the processor have, best first.
   */
  static List<Kernels> usable(NativeCalls library, List<String> instructionSets) {
    int level = (int) library.call(library.find("adder_level"), 0, 0, 0, 0, 0, 0, 0, 0, 0);
    var usable = new ArrayList<Kernels>();
    for (String name : instructionSets.subList(0, level)) {
      if (library.find("adder_multiply_" + name) == 0) continue;
      usable.addFirst(new NativeKernels(library, name, name, name));
      // Widening quantised weights costs a lone answer a quarter of its speed, so it is not the
      // default.
      if (name.equals(AMX))
        usable.addFirst(new NativeKernels(library, "amxvnni", AMX, usable.get(1).name()));
    }
    return usable;
  }

  @Override
  public String name() {
    return name;
  }

  @Override
  public long allocate(long bytes) {
    return library.call(library.find("adder_allocate"), bytes, 0, 0, 0, 0, 0, 0, 0, 0);
  }

  @Override
  public void free(long address, long bytes) {
    library.call(library.find("adder_free"), address, bytes, 0, 0, 0, 0, 0, 0, 0);
  }

  @Override
  public Encoding encoding(WeightFormat format) {
    if (runsOnTiles(format)) return Encoding.BF16;
    return format.hasIntegerLevels()
        ? Encoding.INT8
        : format == WeightFormat.BF16 && hasBf16 ? Encoding.BF16 : Encoding.F32;
  }

  @Override
  public void pack(long panel, MemorySegment source, int rows, int rowBytes, Panels layout) {
    library.call(
        pack,
        panel,
        source.address(),
        rows,
        rowBytes,
        layout.blockBytes(),
        layout.narrowStart(),
        layout.narrowEnd(),
        layout.narrowSize(),
        0);
  }

  @Override
  public void normalise(
      long x, int width, long weight, long bias, float epsilon, boolean centred, long out) {
    library.call(
        normalise,
        x,
        width,
        weight,
        bias,
        Float.floatToRawIntBits(epsilon),
        centred ? 1 : 0,
        out,
        0,
        0);
  }

  @Override
  public void encode(Encoding encoding, long row, int columns, long out, int token, int tokens) {
    library.call(encode, encoding.code(), row, columns, out, token, tokens, 0, 0, 0);
  }

  @Override
  public void multiply(
      WeightFormat format, long panel, int columns, long input, int tokens, long sums) {
    multiplySpan(format, panel, 1, columns, input, tokens, sums);
  }

  private boolean runsOnTiles(WeightFormat format) {
    return format.isQuantised() ? widensQuantised : hasTiles && format == WeightFormat.BF16;
  }

  @Override
  public WeightFormat cacheType(Program program) {
    boolean allBf16 =
        program.matrices().stream().map(Tensor::format).anyMatch(this::runsOnTiles)
            && program.matrices().stream().noneMatch(matrix -> matrix.format() == WeightFormat.F16);
    return allBf16 && program.cacheType() == WeightFormat.F16
        ? WeightFormat.BF16
        : program.cacheType();
  }

  @Override
  public int span(WeightFormat format) {
    return runsOnTiles(format) ? WIDEST_SPAN : 1;
  }

  @Override
  public void multiplySpan(
      WeightFormat format, long panel, int panels, int columns, long input, int tokens, long sums) {
    library.call(
        format.isQuantised() ? multiplyQuantised : multiply,
        format.code(),
        panel,
        columns,
        input,
        tokens,
        sums,
        panels,
        0,
        0);
  }

  @Override
  public void finish(
      long sums, long factors, long bias, Step.Product product, long out, int stride, int tokens) {
    library.call(
        finish,
        sums,
        factors,
        bias,
        product.activation().code(),
        Float.floatToRawIntBits(product.scale()),
        product.accumulate() ? 1 : 0,
        out,
        stride,
        tokens);
  }

  @Override
  public void rotate(long heads, int count, int size, long turns, Rotary rotary) {
    library.call(
        rotate, heads, count, size, turns, rotary.pairs(), rotary.interleaved() ? 1 : 0, 0, 0, 0);
  }

  @Override
  public void appendKv(WeightFormat type, int size, long key, long value, long page, int position) {
    appendKv(type, size, key, value, page, position, 1);
  }

  @Override
  public void appendKv(
      WeightFormat type, int size, long key, long value, long page, int position, int heads) {
    library.call(
        appendKv,
        type.code(),
        size,
        key,
        value,
        page,
        position,
        heads,
        AttentionShape.headBytes(type, size),
        0);
  }

  @Override
  public void attend(
      AttentionShape shape,
      int firstHead,
      long queries,
      long outputs,
      int heads,
      int tokens,
      int position,
      long pageTable,
      long offset,
      int length) {
    library.call(
        attend,
        shape.address(),
        queries,
        outputs,
        (long) tokens << 32 | heads,
        firstHead,
        position,
        pageTable,
        offset,
        length);
  }

  @Override
  public void elementwise(long input, int step, long out, int width, boolean adds, float scale) {
    library.call(
        elementwise,
        input,
        step,
        out,
        width,
        adds ? 1 : 0,
        Float.floatToRawIntBits(scale),
        0,
        0,
        0);
  }

  @Override
  public void convolve(
      long input,
      long taps,
      long earlier,
      long state,
      int length,
      int stride,
      int width,
      Activation activation,
      long out) {
    library.call(
        convolve, input, taps, earlier, state, length, stride, width, activation.code(), out);
  }

  @Override
  public void deltaRule(
      long earlier,
      long state,
      int size,
      long query,
      long key,
      long value,
      float decay,
      float strength,
      long out) {
    library.call(
        deltaRule,
        earlier,
        state,
        size,
        query,
        key,
        value,
        Float.floatToRawIntBits(decay),
        Float.floatToRawIntBits(strength),
        out);
  }

  @Override
  public void scan(
      long earlier,
      long state,
      int size,
      int width,
      long query,
      long key,
      long value,
      Scan factors,
      long out) {
    library.call(
        scan,
        earlier,
        state,
        size | (long) width << 32,
        query,
        key,
        value,
        Integer.toUnsignedLong(Float.floatToRawIntBits(factors.decay()))
            | (long) Float.floatToRawIntBits(factors.time()) << 32,
        Float.floatToRawIntBits(factors.skip()),
        out);
  }

  @Override
  public void dotRows(long rows, int count, int stride, long input, int columns, long out) {
    library.call(dotRows, rows, count, stride, input, columns, out, 0, 0, 0);
  }

  @Override
  public void addRows(long rows, int count, int stride, long weights, int width, long out) {
    library.call(addRows, rows, count, stride, weights, width, out, 0, 0, 0);
  }
}
