package dev.adder.backend.cpu;

/** A library whose functions take up to nine 64-bit integers. Tests put an emulator behind it. */
interface NativeCalls {
  /** Returns a function's address, or zero if the library lacks it. */
  long find(String name);

  long call(long function, long a, long b, long c, long d, long e, long f, long g, long h, long i);
}
