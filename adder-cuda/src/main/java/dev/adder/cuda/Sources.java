package dev.adder.cuda;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import dev.adder.io.Lazy;
import dev.adder.tensor.Codebook;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Consumer;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** The kernels' source files, and the generated text that fits them to a program. */
final class Sources {
  private static final Pattern INCLUDE = Pattern.compile("(?m)^#include \"(.+)\"$");

  private static final Lazy<String> CODEBOOKS = new Lazy<>(() -> Codebook.declarations(0, 1, 2, 3));

  private final StringBuilder text = new StringBuilder();
  private final Set<String> included = new HashSet<>();

  /** Starts with what every kernel needs to know of the model's halves and cache. */
  static Sources of(Layout layout) {
    return forHalvesOf(layout)
        .define("CACHE_BITS", layout.cacheBits())
        .define("PAGE_PARTS", layout.partsOfPage());
  }

  /** Starts with the halves alone, so that more models share what is compiled. */
  static Sources forHalvesOf(Layout layout) {
    return new Sources().define("HALF_IS_BF16", layout.isBf16());
  }

  Sources define(String name, Object value) {
    return line("#define " + name + " " + value);
  }

  Sources constant(String name, Object value) {
    return line("constexpr int " + name + " = " + value + ";");
  }

  /** Puts some text in a namespace. The files that it includes may be included again afterwards. */
  Sources within(String namespace, Consumer<Sources> contents) {
    Set<String> before = Set.copyOf(included);
    contents.accept(line("namespace " + namespace + " {"));
    included.retainAll(before);
    return line("}");
  }

  Sources line(String line) {
    text.append(line).append('\n');
    return this;
  }

  /** Adds a file, with those that it includes in place, so that the result stands alone. */
  Sources include(String name) {
    if (!included.add(name)) return this;
    List<String> lines = read(name).lines().toList();
    line("#line 1 \"" + name + "\"");
    for (int i = 0; i < lines.size(); i++) {
      Matcher nested = INCLUDE.matcher(lines.get(i));
      if (nested.matches()) include(nested.group(1)).line("#line " + (i + 2) + " \"" + name + "\"");
      else line(lines.get(i).equals("#pragma once") ? "" : lines.get(i));
    }
    return this;
  }

  private static String read(String name) {
    if (name.equals("abi.cuh")) return Abi.header();
    if (name.equals("codebooks.h")) return CODEBOOKS.get();
    if (name.equals("widths.cuh")) return BatchedShape.widths();
    try (InputStream in = requireNonNull(Sources.class.getResourceAsStream(name), name)) {
      return new String(in.readAllBytes(), UTF_8);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  @Override
  public String toString() {
    return text.toString();
  }
}
