package dev.adder.cuda;

import static java.lang.foreign.ValueLayout.JAVA_FLOAT;
import static java.lang.foreign.ValueLayout.JAVA_INT;

import java.lang.foreign.Arena;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Matrix products by NVIDIA's library, whose matrices are the transposes of ours. */
final class CublasLt implements AutoCloseable {
  static final long WORKSPACE_BYTES = 32 << 20;

  private static final int FLOAT = 0;
  private static final int F16 = 2;
  private static final int BF16 = 14;
  private static final int COMPUTE_IN_FLOAT = 68;
  private static final int TRANSPOSE_A = 3;
  private static final int MOST_LAYOUTS = 1024;

  private record Shape(int type, int rows, int columns, int stride) {}

  private final NativeApi api;
  private final long handle;
  private final long operation;
  private final long workspace;
  private final MemorySegment scalars = Arena.ofAuto().allocate(JAVA_FLOAT, 2);
  private final Map<Shape, Long> layouts = new HashMap<>();

  CublasLt(SymbolLookup library, long workspace) {
    api =
        new NativeApi(
            library,
            List.of(
                "cublasLtCreate",
                "cublasLtDestroy",
                "cublasLtMatmulDescCreate",
                "cublasLtMatmulDescDestroy",
                "cublasLtMatmulDescSetAttribute",
                "cublasLtMatrixLayoutCreate",
                "cublasLtMatrixLayoutDestroy",
                "cublasLtMatmul"));
    this.workspace = workspace;
    handle = NativeApi.result(to -> api.require("cublasLtCreate", to));
    operation =
        NativeApi.result(
            to -> api.require("cublasLtMatmulDescCreate", to, COMPUTE_IN_FLOAT, FLOAT));
    scalars.set(JAVA_INT, 0, 1);
    api.require("cublasLtMatmulDescSetAttribute", operation, TRANSPOSE_A, scalars.address(), 4);
  }

  void multiply(Gpu.Product product, long a, long w, long c, float alpha) {
    if (layouts.size() > MOST_LAYOUTS) forgetLayouts();
    int half = product.bf16() ? BF16 : F16;
    long result =
        layout(
            new Shape(
                product.output() == Gpu.Output.TO_HALVES ? half : FLOAT,
                product.n(),
                product.m(),
                product.stride()));
    scalars.setAtIndex(JAVA_FLOAT, 0, alpha);
    scalars.setAtIndex(JAVA_FLOAT, 1, product.output() == Gpu.Output.ADD_TO_FLOATS ? 1 : 0);
    api.require(
        "cublasLtMatmul",
        handle,
        operation,
        scalars.address(),
        w,
        layout(new Shape(half, product.k(), product.n(), product.k())),
        a,
        layout(new Shape(half, product.k(), product.m(), product.inputStride())),
        scalars.address() + 4,
        c,
        result,
        c,
        result,
        0,
        workspace,
        WORKSPACE_BYTES,
        0);
  }

  private long layout(Shape shape) {
    return layouts.computeIfAbsent(
        shape,
        _ ->
            NativeApi.result(
                to ->
                    api.require(
                        "cublasLtMatrixLayoutCreate",
                        to,
                        shape.type,
                        shape.rows,
                        shape.columns,
                        shape.stride)));
  }

  private void forgetLayouts() {
    layouts.values().forEach(layout -> api.call("cublasLtMatrixLayoutDestroy", layout));
    layouts.clear();
  }

  @Override
  public void close() {
    forgetLayouts();
    api.call("cublasLtMatmulDescDestroy", operation);
    api.call("cublasLtDestroy", handle);
  }
}
