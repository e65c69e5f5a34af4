package dev.adder.picture;

import dev.adder.io.Resampling;

/** How a processor scales. */
public enum Filter {
  LANCZOS,
  BILINEAR,
  BICUBIC;

  Resampling between(int from, int to) {
    return switch (this) {
      case LANCZOS -> Resampling.lanczos(from, to);
      case BILINEAR -> Resampling.linear(from, to);
      case BICUBIC -> Resampling.cubic(from, to);
    };
  }
}
