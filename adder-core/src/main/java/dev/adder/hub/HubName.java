package dev.adder.hub;

import dev.adder.Status;
import java.util.Optional;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** A model on the hub: {@code owner/repo}, and perhaps {@code :quant} to pick among GGUF files. */
public record HubName(String repository, @Nullable String quant) {
  private static final Pattern FORM =
      Pattern.compile(
          "(?:https://huggingface\\.co/|hf\\.co/)?(\\w[\\w.-]{0,95}/\\w[\\w.-]{0,95})/?(?::([\\w.-]{1,200}))?");

  public static Optional<HubName> parse(String name) {
    Matcher parts = FORM.matcher(name.strip());
    return parts.matches() && !name.contains("..")
        ? Optional.of(new HubName(parts.group(1), parts.group(2)))
        : Optional.empty();
  }

  public static HubName of(String name) {
    return parse(name)
        .orElseThrow(
            () ->
                Status.INVALID_ARGUMENT.error(
                    "'%s' is not a hub name. Write it as owner/repo or owner/repo:Q4_K_M.", name));
  }

  @Override
  public String toString() {
    return quant == null ? repository : repository + ":" + quant;
  }
}
