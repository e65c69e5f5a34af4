package dev.adder.chat;

import dev.adder.Status;
import java.time.Duration;
import java.util.Locale;
import java.util.Map;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** Reads how long a model stays loaded, as Ollama writes it. */
public final class KeepAlive {
  public static final Duration USUAL = Duration.ofMinutes(5);
  public static final Duration FOR_EVER = Duration.ofDays(36_500);

  private static final String NUMBER = "(\\d{1,30}(?:\\.\\d{0,30})?)";
  private static final Pattern PART = Pattern.compile(NUMBER + "(ms|s|m|h|)");
  private static final Map<String, Double> SECONDS =
      Map.of("ms", 1e-3, "", 1.0, "s", 1.0, "m", 60.0, "h", 3600.0);

  private KeepAlive() {}

  /** Takes seconds, or text such as 1h30m. Anything negative is for ever. */
  public static Duration parse(@Nullable Object value) {
    double seconds =
        value instanceof Number number
            ? number.doubleValue()
            : secondsIn(String.valueOf(value).strip().toLowerCase(Locale.ROOT));
    return seconds >= 0 && seconds < FOR_EVER.toSeconds()
        ? Duration.ofMillis((long) (1000 * seconds))
        : FOR_EVER;
  }

  private static double secondsIn(String text) {
    if (!text.matches("-?(" + NUMBER + "|(" + NUMBER + "(ms|s|m|h)){1,4})"))
      throw Status.INVALID_ARGUMENT.error(
          "The keep-alive is no length of time. Write it as 30s, 5m or 1h30m, or as -1 for ever.");
    double seconds =
        PART.matcher(text)
            .results()
            .mapToDouble(
                part ->
                    Double.parseDouble(part.group(1)) * SECONDS.getOrDefault(part.group(2), 1.0))
            .sum();
    return text.startsWith("-") ? -seconds : seconds;
  }
}
