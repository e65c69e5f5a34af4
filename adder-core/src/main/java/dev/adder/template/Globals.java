package dev.adder.template;

import dev.adder.Status;
import dev.adder.text.Text;
import java.time.LocalDateTime;
import java.time.format.DateTimeFormatter;
import java.util.LinkedHashMap;
import java.util.Locale;
import java.util.Map;
import java.util.regex.Pattern;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/** The functions that every template can call. */
final class Globals {
  private static final int MAX_RANGE = 100_000; // as in Jinja's sandbox
  private static final Pattern DATE_FIELD = Pattern.compile("%(-?)([A-Za-z%])");

  private Globals() {}

  static void define(Scope scope, LocalDateTime now) {
    Map<String, Call.Target> functions =
        Map.of(
            "range", Globals::range,
            "dict", call -> Values.dictionary(entries(call)),
            "namespace", call -> new Values.Namespace(entries(call)),
            "strftime_now", call -> date(Values.string(call.get(0, "format")), now, call.budget()),
            "raise_exception",
                call -> {
                  throw Status.INVALID_ARGUMENT.error(
                      "The chat template refuses these messages: %s",
                      Values.text(call.get(0, "message"), call.budget()));
                });
    functions.forEach(scope::set);
  }

  private static Map<String, Object> entries(Call call) {
    var entries = new LinkedHashMap<String, Object>();
    if (call.get(0, "", Values.NONE) instanceof Map<?, ?> first)
      first.forEach((key, value) -> entries.put(key.toString(), value));
    entries.putAll(call.named());
    call.budget().spendOn(entries);
    return entries;
  }

  private static Object range(Call call) {
    boolean hasStart = call.positional().size() > 1;
    long start = hasStart ? Values.integer(call.get(0, "start")) : 0;
    long stop = Values.integer(call.get(hasStart ? 1 : 0, "stop"));
    long step = Values.integer(call.get(2, "step", 1L));
    long count = Math.max(0, Math.ceilDiv(stop - start, step));
    if (count > MAX_RANGE) throw Budget.exceeded();
    return LongStream.range(0, count).mapToObj(i -> start + i * step).toList();
  }

  private static Text date(Text format, LocalDateTime now, Budget budget) {
    return format.derive(
        DATE_FIELD
            .matcher(format.toString())
            .replaceAll(
                field -> {
                  budget.spend(100);
                  String pattern = javaPattern(field.group(2).charAt(0));
                  String text =
                      pattern == null
                          ? field.group()
                          : DateTimeFormatter.ofPattern(pattern, Locale.US).format(now);
                  return field.group(1).isEmpty() ? text : text.replaceFirst("^[0 ]+(?=.)", "");
                }));
  }

  private static @Nullable String javaPattern(char letter) {
    return switch (letter) {
      case 'Y' -> "uuuu";
      case 'y' -> "uu";
      case 'm' -> "MM";
      case 'B' -> "MMMM";
      case 'b', 'h' -> "MMM";
      case 'd' -> "dd";
      case 'e' -> "ppd";
      case 'j' -> "DDD";
      case 'A' -> "EEEE";
      case 'a' -> "EEE";
      case 'H' -> "HH";
      case 'I' -> "hh";
      case 'M' -> "mm";
      case 'S' -> "ss";
      case 'f' -> "SSSSSS";
      case 'p' -> "a";
      case 'F' -> "uuuu-MM-dd";
      case 'T', 'X' -> "HH:mm:ss";
      case 'D', 'x' -> "MM/dd/uu";
      case 'z', 'Z' -> "";
      case '%' -> "'%'";
      default -> null;
    };
  }
}
