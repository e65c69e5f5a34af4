package dev.adder.scene;

import dev.adder.testing.Api;
import java.io.IOException;
import org.junit.jupiter.api.Test;

class ApiTest {
  @Test
  void theReleasedApiIsKept() throws IOException {
    Api.assertKept("dev.adder.scene");
  }

  @Test
  void onlyWhatCoreExportsIsUsed() throws IOException {
    Api.assertUsesOnlyExports("dev.adder.scene");
  }
}
