package dev.adder.spark;

import static org.apache.spark.sql.functions.call_function;
import static org.apache.spark.sql.functions.lit;

import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Stream;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.functions;

/**
 * The functions for DataFrames. Each gives a struct of a {@code value} and an {@code error}, of
 * which at least one is null; a null text gives neither. To ask about a binary column of pictures,
 * give {@code struct(text, picture)} as the text.
 */
public final class AdderFunctions {
  private AdderFunctions() {}

  /** Answers each text, with a seed that comes from the text. */
  public static Column generate(String model, Column text, Map<String, ?> options) {
    return call_function("adder_generate", lit(model), text, constant(options));
  }

  /** Answers each text with the seed that another column holds. */
  public static Column generate(String model, Column text, Map<String, ?> options, Column seed) {
    return call_function("adder_generate", lit(model), text, constant(options), seed);
  }

  /**
   * Answers each text with a struct, whose fields are written as in {@code city STRING, people
   * INT}.
   */
  public static Column extract(String model, Column text, String fields, Map<String, ?> options) {
    return call_function("adder_extract", lit(model), text, lit(fields), constant(options));
  }

  /** Turns each text into a vector of floats. */
  public static Column embed(String model, Column text, Map<String, ?> options) {
    return call_function("adder_embed", lit(model), text, constant(options));
  }

  /** Scores how well each document answers its row's query, from 0 to 1. */
  public static Column rerank(String model, Column query, Column document, Map<String, ?> options) {
    return call_function("adder_rerank", lit(model), query, document, constant(options));
  }

  /** Turns the speech in each file's bytes into text. */
  public static Column transcribe(String model, Column recording, Map<String, ?> options) {
    return call_function("adder_transcribe", lit(model), recording, constant(options));
  }

  private static Column constant(Map<String, ?> options) {
    return functions.map(
        new TreeMap<>(options)
            .entrySet().stream()
                .flatMap(
                    entry -> Stream.of(lit(entry.getKey()), lit(String.valueOf(entry.getValue()))))
                .toArray(Column[]::new));
  }
}
