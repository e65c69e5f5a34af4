package dev.adder.langchain4j;

import dev.adder.testing.Api;
import java.io.IOException;
import org.junit.jupiter.api.Test;

class ApiTest {
  @Test
  void theReleasedApiIsKept() throws IOException {
    Api.assertKept("dev.adder.langchain4j");
  }
}
