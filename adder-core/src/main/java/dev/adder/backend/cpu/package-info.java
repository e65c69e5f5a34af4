/** One persistent team of threads, calling SIMD kernels with a barrier between steps. */
package dev.adder.backend.cpu;
