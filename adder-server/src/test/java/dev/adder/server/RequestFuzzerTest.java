package dev.adder.server;

import static org.assertj.core.api.Assertions.assertThat;

import java.nio.charset.StandardCharsets;
import java.nio.file.Path;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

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

  @ParameterizedTest
  @CsvSource({"A: b, has no name", "Content-Disposition: form-data; name=prompt, is not UTF-8"})
  void aFormsBadPartIsRefused(String header, String cause) throws Exception {
    String body =
        Stream.of(header, "Content-Disposition: form-data; name=file")
            .map(each -> "--b\r\n" + each + "\r\n\r\ncafé\r\n")
            .collect(Collectors.joining("", "", "--b--\r\n"));
    try (Served served = RequestFuzzer.serve(folder)) {
      byte[] input = ("/v1/audio/transcriptions " + body).getBytes(StandardCharsets.ISO_8859_1);
      assertThat(RequestFuzzer.send(served, input)).startsWith("400 ").contains(cause);
    }
  }
}
