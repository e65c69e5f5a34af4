package dev.adder.spark;

import dev.adder.testing.Api;
import java.io.IOException;
import org.junit.jupiter.api.Test;

class ApiTest {
  @Test
  void theReleasedApiIsKept() throws IOException {
    Api.assertKept("dev.adder.spark");
  }
}
