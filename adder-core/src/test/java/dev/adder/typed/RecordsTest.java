package dev.adder.typed;

import static dev.adder.testing.Fixtures.assertFails;
import static org.assertj.core.api.Assertions.assertThat;

import com.networknt.schema.InputFormat;
import com.networknt.schema.SchemaRegistry;
import com.networknt.schema.SpecificationVersion;
import dev.adder.Description;
import dev.adder.Status;
import dev.adder.grammar.JsonRules;
import dev.adder.io.Json;
import java.math.BigDecimal;
import java.time.LocalDate;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.jspecify.annotations.Nullable;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class RecordsTest {
  record Line(@Description("Without tax") BigDecimal price, int count) {
    Line {
      if (count < 0) throw new IllegalArgumentException("the count is negative");
    }
  }

  record Invoice(
      LocalDate day,
      List<Line> lines,
      Map<String, Long> totals,
      Optional<Invoice> replaces,
      @Nullable String note) {}

  record Odd(Thread thread) {}

  private static final String INVOICE =
      """
      {"day":"2026-02-28","lines":[{"price":19.99,"count":2}],"totals":{"a":9007199254740993},
       "replaces":{"day":"2025-01-01","lines":[],"totals":{},"replaces":null,"note":"é"},"note":null}
      """;

  private static boolean fits(String json) {
    return SchemaRegistry.withDefaultDialect(SpecificationVersion.DRAFT_2020_12)
        .getSchema(Json.write(RecordSchema.of(Invoice.class)))
        .validate(json, InputFormat.JSON)
        .isEmpty();
  }

  @Test
  void anotherValidatorReadsTheSchemaAsWeDo() {
    assertThat(fits(INVOICE)).isTrue();
    assertThat(fits(INVOICE.replace("\"lines\":[],", ""))).isFalse();
    assertThat(fits(INVOICE.replace("\"count\":2", "\"count\":null"))).isFalse();
    assertThat(Json.write(RecordSchema.of(Line.class))).contains("Without tax");
  }

  @Test
  void nestedRecordsAreReadAndWritten() {
    var earlier = new Invoice(LocalDate.of(2025, 1, 1), List.of(), Map.of(), Optional.empty(), "é");
    var invoice =
        new Invoice(
            LocalDate.of(2026, 2, 28),
            List.of(new Line(new BigDecimal("19.99"), 2)),
            Map.of("a", 9007199254740993L),
            Optional.of(earlier),
            null);
    assertThat(RecordValues.read(INVOICE, Invoice.class)).isEqualTo(invoice);
    assertThat(RecordValues.read(RecordValues.write(invoice), Invoice.class)).isEqualTo(invoice);
  }

  @ParameterizedTest
  @CsvSource(
      delimiter = '|',
      value = {
        "\"count\":2|\"count\":-1|negative",
        "\"count\":2|\"count\":\"2\"|not a number",
        "02-28|02-30|FEBRUARY 30",
        "\"day\"|\"date\"|day is missing"
      })
  void aValueThatDoesNotFitIsNamed(String right, String wrong, String message) {
    assertFails(
        Status.INVALID_ARGUMENT,
        message,
        () -> RecordValues.read(INVOICE.replace(right, wrong), Invoice.class));
  }

  @ParameterizedTest
  @ValueSource(
      strings = {
        "12345678901234567.89",
        "19.90",
        "0.1000000000000000055511",
        "123456789012345678901234567890"
      })
  void aDecimalKeepsEveryDigit(String price) {
    String json = "{\"price\":" + price + ",\"count\":1}";
    assertThat(JsonRules.of(RecordSchema.of(Line.class)).matches(json)).isTrue();
    Line line = RecordValues.read(json, Line.class);
    assertThat(line.price()).isEqualTo(new BigDecimal(price));
    assertThat(RecordValues.write(line)).contains(price);
  }

  @Test
  void aTypeThatNoModelCanFillIsNamed() {
    assertFails(Status.UNSUPPORTED, "Odd.thread", () -> RecordSchema.of(Odd.class));
  }
}
