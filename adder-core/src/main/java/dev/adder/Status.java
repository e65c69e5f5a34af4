package dev.adder;

import java.util.Locale;
import org.jspecify.annotations.Nullable;

/** Why a call failed. */
public enum Status {
  /** A setting, a prompt or a template's input is wrong. */
  INVALID_ARGUMENT,
  /** A file, a model or a device is not there. */
  NOT_FOUND,
  /** A model's files are damaged or contradict each other. */
  CORRUPT_MODEL,
  /** The model is sound, but uses something that Adder does not run. */
  UNSUPPORTED,
  /** A memory guard refused the work. */
  OUT_OF_MEMORY,
  /** The prompt does not fit the context. */
  CONTEXT_FULL,
  /** One step ran past the timeout. */
  TIMEOUT,
  /** The device passed its temperature limit. */
  OVERHEATED,
  /** The caller stopped the work, or closed the model. */
  CANCELLED,
  /** A device, a disk or the network failed. */
  DEVICE_ERROR;

  /** Makes an exception with this status, whose message is formatted the same in every locale. */
  @SuppressWarnings("AnnotateFormatMethod") // The annotation would be a dependency of the API.
  public AdderException error(String format, @Nullable Object... arguments) {
    return new AdderException(this, String.format(Locale.ROOT, format, arguments));
  }
}
