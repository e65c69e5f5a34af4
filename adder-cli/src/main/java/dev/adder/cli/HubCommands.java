package dev.adder.cli;

import dev.adder.hub.Hub;
import dev.adder.hub.HubName;
import dev.adder.io.Json;
import dev.adder.io.Sizes;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import picocli.CommandLine.Command;
import picocli.CommandLine.Mixin;
import picocli.CommandLine.Parameters;

/** The commands that manage downloaded models. */
final class HubCommands {
  private static final String NAME = "A hub name: owner/repo[:quant].";

  private HubCommands() {}

  @Command(
      name = "pull",
      description = "Download a model, or bring it up to date, and print its path.")
  static final class Pull implements Runnable {
    @Parameters(paramLabel = "MODEL", description = NAME)
    String model = "";

    @Mixin JsonOption json = new JsonOption();

    @Override
    public void run() {
      Path path = Reporter.hub().pull(HubName.of(model));
      if (json.wanted) Console.printJson(Json.object("name", model, "path", path));
      else Console.print(path + "\n");
    }
  }

  @Command(name = "list", description = "List the models in the Hugging Face cache.")
  static final class ListModels implements Runnable {
    @Mixin JsonOption json = new JsonOption();

    @Override
    public void run() {
      List<Hub.Entry> models = Reporter.hub().list();
      if (json.wanted) {
        Console.printJson(
            Map.of(
                "models",
                models.stream()
                    .map(
                        model ->
                            Json.object(
                                "name", model.name(), "bytes", model.bytes(), "path", model.path()))
                    .toList()));
      } else if (models.isEmpty()) {
        Console.note("No models are downloaded. `adder pull owner/repo` gets one.");
      } else {
        Console.printTable(
            models.stream()
                .map(model -> List.of(model.name(), Sizes.megabytes(model.bytes())))
                .toList());
      }
    }
  }

  @Command(name = "remove", description = "Delete the files that `pull` selects for a name.")
  static final class Remove implements Runnable {
    @Parameters(paramLabel = "MODEL", description = NAME)
    String model = "";

    @Mixin JsonOption json = new JsonOption();

    @Override
    public void run() {
      Reporter.hub().remove(HubName.of(model));
      if (json.wanted) Console.printJson(Map.of("removed", model));
      else Console.note("Removed " + model + ".");
    }
  }
}
