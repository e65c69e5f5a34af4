package dev.adder.text;

import java.util.Map;
import java.util.Optional;

/** Replaces some markers in text that comes piece by piece. None may start another. */
public final class Respelling {
  private final Map<String, String> replacements;
  private final StringBuilder held = new StringBuilder();

  public Respelling(Map<String, String> replacements) {
    this.replacements = replacements;
  }

  /** Returns the text that is now certain. */
  public CharSequence accept(CharSequence text, boolean last) {
    if (replacements.isEmpty()) return text;
    var out = new StringBuilder();
    held.append(text);
    while (!held.isEmpty()) {
      String rest = held.toString();
      Optional<String> found = replacements.keySet().stream().filter(rest::startsWith).findFirst();
      if (found.isEmpty()
          && !last
          && replacements.keySet().stream().anyMatch(marker -> marker.startsWith(rest))) break;
      out.append(found.map(replacements::get).orElse(rest.substring(0, 1)));
      held.delete(0, found.map(String::length).orElse(1));
    }
    return out;
  }
}
