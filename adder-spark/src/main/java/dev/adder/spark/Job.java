package dev.adder.spark;

import dev.adder.Image;
import dev.adder.Model;
import dev.adder.Request;
import dev.adder.Response;
import dev.adder.Sampling;
import dev.adder.Status;
import java.io.Serializable;
import java.util.List;
import java.util.Locale;
import java.util.function.Function;
import org.apache.spark.sql.catalyst.expressions.UnsafeArrayData;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.unsafe.types.UTF8String;

/**
 * What a call does with each text. It travels to the executors.
 *
 * @param type the type of its values
 * @param sees whether each prompt comes with a picture
 */
record Job(Kind kind, String model, Options options, DataType type, boolean sees)
    implements Serializable {
  enum Kind {
    GENERATE("model, text[, options[, seed]]"),
    EXTRACT("model, text, fields[, options[, seed]]"),
    EMBED("model, text[, options]"),
    RERANK("model, query, document[, options]"),
    TRANSCRIBE("model, recording[, options]");

    private final String parameters;

    Kind(String parameters) {
      this.parameters = parameters;
    }

    String function() {
      return "adder_" + name().toLowerCase(Locale.ROOT);
    }

    String usage() {
      return function() + "(" + parameters + ")";
    }
  }

  /** Makes a value, in Spark's inner form, from a row. Any thread may call it. */
  interface Work {
    Object apply(Arguments row);
  }

  /**
   * What a row gives a call. Its content is a text, or any other bytes; beside it is a reranker's
   * query, or a picture's bytes.
   */
  record Arguments(UTF8String content, long seed, UTF8String beside) {
    String text() {
      return content.toString();
    }
  }

  Work on(Model loaded, String timeZone) {
    if (kind == Kind.TRANSCRIBE)
      return row ->
          UTF8String.fromString(
              loaded.transcribe(row.content.getBytes(), options.transcription()).text());
    if (kind == Kind.RERANK)
      return row -> loaded.rerank(row.beside.toString(), List.of(row.text())).getFirst().score();
    if (kind == Kind.EMBED)
      return row ->
          UnsafeArrayData.fromPrimitiveArray(
              loaded.embed(List.of(row.text()), options.embedding()).getFirst().vector());
    Sampling sampling = options.sampling();
    Function<Arguments, Request> plain =
        row ->
            options
                .request(
                    row.text(), sees ? new Image[] {Image.of(row.beside.getBytes())} : new Image[0])
                .withSampling(seeded(sampling, row.seed + sampling.seed().orElse(0)));
    if (!(type instanceof StructType struct))
      return row -> {
        Response response = loaded.answer(plain.apply(row));
        return UTF8String.fromString(options.limitsTokens() ? response.text() : whole(response));
      };
    var fields = new Fields(struct, timeZone);
    return row -> fields.read(whole(loaded.answer(plain.apply(row).withSchema(fields.schema()))));
  }

  // A task that runs again must give the same rows, even for a seed that elsewhere means none.
  private static Sampling seeded(Sampling sampling, long seed) {
    return sampling.withSeed(sampling.withSeed(seed).seed().orElse(seed ^ Long.MIN_VALUE));
  }

  private static String whole(Response response) {
    if (response.finish() != Response.Finish.STOP)
      throw Status.INVALID_ARGUMENT.error(
          "The answer was cut short. Raise max_tokens or the context.");
    return response.text();
  }
}
