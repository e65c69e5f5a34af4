package dev.adder.server;

import dev.adder.testing.Api;
import java.io.IOException;
import org.junit.jupiter.api.Test;

class ApiTest {
  @Test
  void onlyWhatCoreExportsIsUsed() throws IOException {
    Api.assertUsesOnlyExports("dev.adder.server");
  }
}
