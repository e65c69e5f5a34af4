package dev.adder.vision;

import dev.adder.AdderException;
import dev.adder.Listener;
import dev.adder.Status;
import dev.adder.hub.Hub;
import dev.adder.hub.HubName;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Optional;

/** Finds DVLT's weights. */
public final class DvltFile {
  public static final String LICENSE =
      """
      DVLT's weights are NVIDIA's, and are licensed for non-commercial research and evaluation only.
      Read the terms at https://huggingface.co/nvidia/dvlt and
      https://github.com/nv-tlabs/dvlt/blob/main/LICENSES/NVIDIA-LICENSE.txt\
      """;
  private static final HubName REPOSITORY = HubName.of("nvidia/dvlt");
  private static final String FILE = "model.safetensors";

  private DvltFile() {}

  public static boolean needsDownload(Optional<Path> model) {
    return model.isEmpty()
        && new Hub(System.getenv(), new Listener() {}).cachedFile(REPOSITORY, FILE).isEmpty();
  }

  public static Path locate(Optional<Path> model, boolean licenseAccepted, Listener listener) {
    var hub = new Hub(System.getenv(), listener);
    return model
        .map(path -> Files.isDirectory(path) ? path.resolve(FILE) : path)
        .or(() -> hub.cachedFile(REPOSITORY, FILE))
        .orElseGet(() -> download(hub, licenseAccepted));
  }

  private static Path download(Hub hub, boolean licenseAccepted) {
    if (!licenseAccepted)
      throw Status.INVALID_ARGUMENT.error(
          "DVLT's weights have a non-commercial licence. Accept it with --accept-license to"
              + " download them, or name a file with --model.");
    try {
      return hub.pullFile(REPOSITORY, FILE);
    } catch (AdderException e) {
      throw e.status().error("%s Or name a copy with --model.", e.getMessage()).because(e);
    }
  }
}
