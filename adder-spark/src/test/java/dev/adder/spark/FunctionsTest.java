package dev.adder.spark;

import static dev.adder.testing.Fixtures.assertFails;
import static org.apache.spark.sql.functions.col;
import static org.apache.spark.sql.functions.concat;
import static org.apache.spark.sql.functions.lit;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.within;

import dev.adder.Adder;
import dev.adder.Image;
import dev.adder.Model;
import dev.adder.Request;
import dev.adder.Sampling;
import dev.adder.Settings;
import dev.adder.Status;
import dev.adder.TranscriptionOptions;
import dev.adder.testing.Fixtures;
import dev.adder.testing.GgufBuilder;
import dev.adder.testing.RealModels;
import dev.adder.testing.Retrieval;
import dev.adder.testing.Sights;
import dev.adder.testing.Sounds;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.apache.spark.SparkConf;
import org.apache.spark.resource.ResourceInformation;
import org.apache.spark.sql.Column;
import org.apache.spark.sql.Dataset;
import org.apache.spark.sql.Row;
import org.apache.spark.sql.RowFactory;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.types.StructType;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class FunctionsTest {
  private static final Sampling SHORT = Sampling.defaults().withMaxTokens(6);
  private static SparkSession spark;
  private static Model model;
  private static String file;

  @BeforeAll
  static void start(@TempDir Path folder) throws IOException {
    file =
        GgufBuilder.chatModel()
            .put("llama.context_length", 2048)
            .write(folder.resolve("a model.gguf"))
            .toString();
    model = Adder.load(file, Fixtures.quiet());
    spark =
        SparkSession.builder()
            .master("local[2]")
            .config("spark.ui.enabled", false)
            .config("spark.driver.host", "127.0.0.1")
            .config("spark.sql.shuffle.partitions", 2)
            .config("spark.sql.warehouse.dir", folder.toUri().toString())
            .getOrCreate();
    spark.sparkContext().setLogLevel("OFF");
    spark
        .range(600)
        .withColumn("text", concat(lit("Row "), col("id")))
        .createOrReplaceTempView("t");
  }

  @AfterAll
  static void stop() {
    spark.stop();
    model.close();
  }

  /** Runs a query in which ask(x) stands for a call with seed 0. */
  private static Dataset<Row> sql(String query) {
    return spark.sql(
        query.replaceAll(
            "ask<(.*?)>", "adder_generate('" + file + "', $1, map('max_tokens', 6), 0)"));
  }

  private static String alone(String text, long seed) {
    return model.answer(Request.of(text).withSampling(SHORT.withSeed(seed))).text();
  }

  private static List<String> strings(Dataset<Row> rows) {
    return rows.collectAsList().stream().map(row -> row.getString(0)).toList();
  }

  private static String plan(String query) {
    return sql(query).queryExecution().optimizedPlan().toString();
  }

  @Test
  void rowsGetWhatTheLibraryGivesInOrder() {
    Column answer = AdderFunctions.generate(file, col("text"), Map.of("max_tokens", 6), col("id"));
    assertThat(strings(spark.table("t").select(answer.getField("value"))))
        .isEqualTo(IntStream.range(0, 600).mapToObj(i -> alone("Row " + i, i)).toList());
  }

  @Test
  void seedsComeFromRowsAndNotFromPartitions() {
    Column answer =
        AdderFunctions.generate(file, col("text"), Map.of("max_tokens", 6)).getField("value");
    Dataset<Row> rows = spark.table("t").where("id < 50");
    assertThat(strings(rows.repartition(7).select(answer)))
        .containsExactlyInAnyOrderElementsOf(strings(rows.select(answer)))
        .doesNotHaveDuplicates();
  }

  @Test
  void aBadRowGetsAnErrorAndANullGetsNothing() {
    List<Row> rows =
        sql("SELECT r.* FROM (SELECT ask<text> r FROM VALUES (repeat('x', 5000)), (NULL), ('Hi')"
                + " v(text))")
            .collectAsList();
    assertThat(rows.get(0).getString(1)).contains("context");
    assertThat(rows.subList(1, 3))
        .containsExactly(RowFactory.create(null, null), RowFactory.create(alone("Hi", 0), null));
  }

  @Test
  void extractedFieldsHaveTheirTypes() {
    String fields =
        "paid BOOLEAN NOT NULL, size STRUCT<boxes: TINYINT NOT NULL> NOT NULL COMMENT 'How big'";
    Dataset<Row> rows =
        spark
            .table("t")
            .limit(8)
            .select(AdderFunctions.extract(file, col("text"), fields, Map.of()).as("r"));
    assertThat(rows.select("r.value.paid", "r.value.size.boxes", "r.error").collectAsList())
        .hasSize(8)
        .allSatisfy(
            row -> {
              assertThat(row.get(0)).isInstanceOf(Boolean.class);
              assertThat(row.get(1)).isInstanceOf(Byte.class);
              assertThat(row.get(2)).isNull();
            });
    assertThat(
            strings(
                    spark
                        .range(1)
                        .select(
                            AdderFunctions.extract(file, lit("a"), fields, Map.of("max_tokens", 2))
                                .getField("error")))
                .getFirst())
        .contains("cut short");
  }

  @Test
  void aValueThatDoesNotFitItsTypeIsTheRowsError() {
    var fields = new Fields(StructType.fromDDL("day DATE"), "UTC");
    assertFails(
        Status.INVALID_ARGUMENT, "does not fit", () -> fields.read("{\"day\": \"2026-02-30\"}"));
  }

  @Test
  void callsNestAndWorkInFiltersSortsAndGroups() {
    String first = alone("Row 0", 0);
    assertThat(
            strings(sql("SELECT ask<a.value>.value FROM (SELECT ask<text> a FROM t WHERE id = 0)")))
        .containsExactly(alone(first, 0));
    assertThat(
            strings(
                sql(
                    "SELECT text FROM t WHERE id < 3 AND ask<text>.error IS NULL ORDER BY"
                        + " ask<'a'>.value, id")))
        .containsExactly("Row 0", "Row 1", "Row 2");
    assertThat(strings(sql("SELECT ask<min(text)>.value FROM t GROUP BY id % 2 ORDER BY min(id)")))
        .containsExactly(first, alone("Row 1", 0));
    assertThat(strings(sql("SELECT max(ask<text>.value) FROM t WHERE id = 0")))
        .containsExactly(first);
    assertThat(strings(sql("SELECT ask<text>.value FROM t WHERE id = 0 GROUP BY 1")))
        .containsExactly(first);
    assertThat(
            strings(
                sql(
                    "WITH a AS (SELECT id, ask<text> r FROM t) SELECT b.r.value FROM a JOIN a b ON"
                        + " a.id = b.id + 1 AND a.id = 1")))
        .containsExactly(first);
  }

  // A model that is absent fails any task in which one row needs it.
  @ParameterizedTest
  @ValueSource(
      strings = {
        "CASE WHEN id < 0 THEN ask ELSE 'x' END",
        "CASE WHEN id >= 0 THEN 'x' WHEN ask = 'a' THEN ask ELSE ask END",
        "CASE WHEN nullif(id, id) > 0 THEN ask END",
        "CASE id WHEN -1 THEN ask END",
        "CASE WHEN id = 0 THEN 'x' WHEN 600 / id < 1 THEN ask END",
        "CASE WHEN id > (SELECT max(id) FROM t) THEN ask END",
        "CASE WHEN rand() > 1 THEN ask END",
        "if(id >= 0, text, ask)",
        "coalesce(NULL, text, ask)",
        "nvl(text, ask)",
        "id >= 0 OR ask = 'a'",
        "id < 0 AND ask = 'a'",
        "max(CASE WHEN id < 0 THEN ask END)",
        "max(ask) FILTER (WHERE id < 0)",
        "CASE WHEN count(*) < 0 THEN adder_generate('/absent.gguf', min(text)).value END"
      })
  void noRowRunsAModelThatItsConditionsPassOver(String expression) {
    assertThat(
            sql("SELECT "
                    + expression.replace("ask", "adder_generate('/absent.gguf', text).value")
                    + " FROM t")
                .collectAsList())
        .isNotEmpty();
  }

  @Test
  void rowsThatMeetAConditionGetTheirAnswers() {
    assertThat(
            strings(
                sql(
                    "SELECT CASE WHEN id = 1 THEN ask<text>.value WHEN id = 2 THEN 'two' ELSE"
                        + " upper(ask<text>.value) END FROM t WHERE id BETWEEN 1 AND 3")))
        .containsExactly(alone("Row 1", 0), "two", alone("Row 3", 0).toUpperCase(Locale.ROOT));
    assertThat(
            strings(sql("SELECT CASE WHEN rand() < 0.1 THEN ask<'a'>.value ELSE 'no' END FROM t")))
        .containsOnly(alone("a", 0), "no");
    assertThat(
            strings(
                sql(
                    "SELECT CASE WHEN count(*) > 1 THEN max(ask<'a'>.value) END FROM t WHERE id"
                        + " < 2")))
        .containsExactly(alone("a", 0));
  }

  @Test
  void eachDocumentIsScoredAgainstItsRowsQuery() {
    Column score =
        AdderFunctions.rerank(
                Retrieval.FOLDER.resolve("judge").toString(),
                col("query"),
                col("document"),
                Map.of())
            .getField("value");
    List<Row> pairs =
        List.of(
            RowFactory.create(Retrieval.QUERY, Retrieval.DOCUMENTS.getFirst()),
            RowFactory.create(null, "a"));
    List<Row> rows =
        spark
            .createDataFrame(pairs, StructType.fromDDL("query STRING, document STRING"))
            .select(score)
            .collectAsList();
    assertThat(rows.getFirst().getDouble(0))
        .isCloseTo(1 / (1 + Math.exp(-Retrieval.logit("judge", 0))), within(1e-5));
    assertThat(rows.getLast().isNullAt(0)).isTrue();
  }

  @Test
  void embeddingsTakeTheModelsPromptAndFewerDimensions() {
    Column vector =
        AdderFunctions.embed(
                Retrieval.FOLDER.resolve("nomic").toString(),
                lit(Retrieval.TEXTS.getFirst()),
                Map.of("as", "Query", "dimensions", 2))
            .getField("value");
    List<Float> two = spark.range(1).select(vector).first().getList(0);
    List<?> whole = Retrieval.vector("nomic", "query", 0);
    assertThat(Math.hypot(two.get(0), two.getLast())).isCloseTo(1, within(1e-6));
    assertThat(Math.atan2(two.get(0), two.get(1)))
        .isCloseTo(Math.atan2((Double) whole.get(0), (Double) whole.get(1)), within(1e-3));
  }

  @Test
  void theModelIsSparedWhatTheQueryDrops() {
    assertThat(
            plan(
                "SELECT r.value FROM (SELECT id, ask<text> r FROM t) WHERE r.error IS NULL AND id ="
                    + " 3"))
        .containsOnlyOnce("Asking")
        .matches("(?s).*Asking.*Filter \\(id.*");
    assertThat(plan("SELECT ask<text>.value, ask<text>.error FROM t LIMIT 2"))
        .containsOnlyOnce("Asking")
        .matches("(?s).*Asking.*Limit.*");
    assertThat(plan("SELECT id FROM (SELECT id, ask<text> r FROM t)")).doesNotContain("Asking");
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      quoteCharacter = '"',
      value = {
        "adder_generate('m', text, map('max_token', 1))|no option 'max_token'",
        "adder_generate('m', text, map('top_k', 'a'))|top_k cannot be 'a'",
        "adder_generate(text, text)|same for all rows",
        "adder_embed('m')|adder_embed(model, text[, options])",
        "adder_extract('m', text, 'a BINARY')|cannot fill a BINARY",
        "transform(array(text), x -> ask<x>)|Select it as a column"
      })
  void aWrongCallFailsBeforeAnyRowRuns(String call, String message) {
    assertThatThrownBy(() -> sql("SELECT " + call + " FROM t")).hasMessageContaining(message);
  }

  @ParameterizedTest
  @CsvSource({
    "spark://m:1, , , cpu",
    "local[2], , , auto",
    "spark://m:1, 3, , cuda:3",
    "spark://m:1, 1, vulkan, vulkan:1",
    "spark://m:1, 1, cpu, cpu"
  })
  void sparksAssignmentPicksTheDevice(String master, String gpu, String asked, String device) {
    Settings settings =
        ExecutorModels.settings(
            Options.checked(asked == null ? Map.of() : Map.of("device", asked)),
            gpu == null
                ? Map.of()
                : Map.of("gpu", new ResourceInformation("gpu", new String[] {gpu})),
            new SparkConf(false).setMaster(master));
    assertThat(settings.device()).isEqualTo(device);
  }

  @Test
  @RealModels.Needed
  void embeddingsAreTheLibrarys() {
    float[] expected = RealModels.shared(RealModels.ENCODER).embed("Row 5").vector();
    List<Float> vector =
        spark
            .table("t")
            .limit(40)
            .select(
                AdderFunctions.embed(RealModels.ENCODER, col("text"), Map.of()).getField("value"))
            .collectAsList()
            .get(5)
            .getList(0);
    for (int i = 0; i < expected.length; i++)
      assertThat(vector.get(i)).isCloseTo(expected[i], within(1e-4f));
  }

  @Test
  void aLongTextIsEmbeddedWholeUnlessItIsToBeCut() {
    RealModels.shared(RealModels.ENCODER);
    for (boolean truncate : new boolean[] {false, true}) {
      Function<String, Column> ending =
          word ->
              AdderFunctions.embed(
                      RealModels.ENCODER,
                      lit("Rivers rise and fall. ".repeat(70) + word),
                      Map.of("truncate", truncate))
                  .getField("value");
      assertThat(
              spark
                  .range(1)
                  .select(ending.apply("APPROVED").equalTo(ending.apply("REJECTED")))
                  .first()
                  .getBoolean(0))
          .isEqualTo(truncate);
    }
  }

  @Test
  void anAnswerThatIsCutThoughNoLimitWasAskedForIsAnError() {
    assertThat(
            spark
                .range(1)
                .select(AdderFunctions.generate(file, lit("a"), Map.of()).getField("error"))
                .first()
                .getString(0))
        .contains("cut short");
  }

  @Test
  void picturesGetTheLibrarysAnswerAndADamagedOneAnError() {
    String eyes = Sights.FOLDER.resolve("qwen3vl").toString();
    byte[] picture = Sights.bitmap(40, 30);
    List<Row> rows =
        spark
            .createDataFrame(
                List.of(
                    RowFactory.create((Object) picture),
                    RowFactory.create((Object) new byte[9]),
                    RowFactory.create((Object) null)),
                StructType.fromDDL("content BINARY"))
            .selectExpr(
                "adder_generate('"
                    + eyes
                    + "', struct('What?', content), map('max_tokens', 6), 5) AS seen")
            .select("seen.*")
            .collectAsList();
    try (Model seeing = Adder.load(eyes, Fixtures.quiet())) {
      assertThat(rows.getFirst().getString(0))
          .isEqualTo(
              seeing
                  .answer(Request.of("What?", Image.of(picture)).withSampling(SHORT.withSeed(5)))
                  .text());
    }
    assertThat(rows.get(1).getString(1)).contains("is damaged");
    assertThat(rows.getLast()).isEqualTo(RowFactory.create(null, null));
  }

  @Test
  void recordingsGetTheLibrarysTextAndADamagedOneAnError(@TempDir Path into) throws IOException {
    String whisper = Sounds.FOLDER.resolve("whisper").toString();
    byte[] file = Files.readAllBytes(Sounds.spoken(into.resolve("a.flac"), "Good morning", ""));
    List<Row> rows =
        spark
            .createDataFrame(
                List.of(RowFactory.create((Object) file), RowFactory.create((Object) new byte[9])),
                StructType.fromDDL("content BINARY"))
            .select(
                AdderFunctions.transcribe(whisper, col("content"), Map.of("language", "de"))
                    .as("heard"))
            .select("heard.*")
            .collectAsList();
    try (Model model = Adder.load(whisper, Fixtures.quiet())) {
      assertThat(rows.getFirst().getString(0))
          .isNotEmpty()
          .isEqualTo(
              model.transcribe(file, TranscriptionOptions.defaults().withLanguage("de")).text());
    }
    assertThat(rows.getLast().getString(1)).contains("no sound that can be read");
  }
}
