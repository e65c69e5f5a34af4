import org.jspecify.annotations.NullMarked;

/** Adder's back end for NVIDIA GPUs. Core finds it; it has no API of its own. */
@NullMarked
module dev.adder.cuda {
  requires dev.adder;

  provides dev.adder.backend.Backend with
      dev.adder.cuda.CudaBackend;
}
