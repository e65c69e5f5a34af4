package dev.adder.server;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;

@Timeout(60)
class RequestFuzzerTest {
  @TempDir Path folder;

  // A fuzzer that starts from refused inputs never gets far.
  @Test
  void theSeedsAreAnswered() throws Exception {
    try (Served served = RequestFuzzer.serve(folder)) {
      for (byte[] seed : RequestFuzzer.seeds())
        assertThat(RequestFuzzer.send(served, seed)).startsWith("200 ");
    }
  }

  @Test
  void aFormsPartWithoutANameIsRefused() throws Exception {
    try (Served served = RequestFuzzer.serve(folder)) {
      byte[] input =
          "/v1/audio/transcriptions --b\r\nA: b\r\n\r\nen\r\n--b--\r\n"
              .getBytes(StandardCharsets.UTF_8);
      assertThat(RequestFuzzer.send(served, input)).startsWith("400 ").contains("has no name");
    }
  }
}
