package dev.adder.grammar;

import static java.nio.charset.StandardCharsets.UTF_8;

import org.jspecify.annotations.Nullable;

/** What may still be written. A rule is immutable, and can always be brought to an end. */
public interface Rule {
  /** Returns what may follow a byte, or null if that byte may not come. */
  @Nullable Rule next(int b);

  boolean canEnd();

  default @Nullable Rule after(byte[] bytes) {
    Rule rule = this;
    for (int i = 0; i < bytes.length && rule != null; i++) rule = rule.next(bytes[i] & 0xff);
    return rule;
  }

  default boolean matches(String text) {
    Rule rest = after(text.getBytes(UTF_8));
    return rest != null && rest.canEnd();
  }
}
