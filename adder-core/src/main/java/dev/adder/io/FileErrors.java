package dev.adder.io;

import dev.adder.AdderException;
import dev.adder.Status;
import java.io.IOException;
import java.nio.file.AccessDeniedException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;

/** Turns the file system's exceptions into ones that a user can act on. */
public final class FileErrors {
  private FileErrors() {}

  public static AdderException reading(Path file, IOException cause) {
    AdderException error =
        switch (cause) {
          case NoSuchFileException _ ->
              Status.NOT_FOUND.error("%s does not exist. Check the path.", file);
          case AccessDeniedException _ ->
              Status.INVALID_ARGUMENT.error("%s may not be read. Check its permissions.", file);
          default ->
              Files.isDirectory(file)
                  ? Status.INVALID_ARGUMENT.error("%s is a folder. Name a file.", file)
                  : Status.DEVICE_ERROR.error(
                      "%s cannot be read (%s). Check the disk.", file, cause.getMessage());
        };
    return error.because(cause);
  }

  public static AdderException writing(Path file, IOException cause) {
    AdderException error =
        switch (cause) {
          case NoSuchFileException _ ->
              Status.NOT_FOUND.error("The folder of %s does not exist. Create it first.", file);
          case AccessDeniedException _ ->
              Status.INVALID_ARGUMENT.error("%s may not be written. Check its permissions.", file);
          default ->
              Status.DEVICE_ERROR.error(
                  "%s cannot be written (%s). Check the path and the free space.",
                  file, cause.getMessage());
        };
    return error.because(cause);
  }
}
