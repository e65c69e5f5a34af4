package dev.adder.server;

import dev.adder.Status;
import dev.adder.chat.Tools;
import dev.adder.io.Json;
import dev.adder.io.Metadata;
import dev.adder.io.TextFile;
import java.util.Optional;

/**
 * The tools that Anthropic's clients run, and name by a type alone. Other models must be told what
 * they take.
 */
final class ClientTools {
  private static final Metadata KNOWN =
      Metadata.of(
          "client-tools.json",
          Json.parse(
              TextFile.resource(ClientTools.class, "client-tools.json"),
              "client-tools.json",
              Status.CORRUPT_MODEL));

  private ClientTools() {}

  static Optional<Tools.Tool> of(String type, Fields tool) {
    Metadata known = KNOWN.object(type.replaceFirst("_\\d{8}$", ""));
    return known.keys().isEmpty()
        ? Optional.empty()
        : Optional.of(
            new Tools.Tool(
                tool.text("name"),
                known.text("description"),
                known.object("parameters").values(),
                tool.flag("strict", false)));
  }
}
