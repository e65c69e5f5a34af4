package dev.adder.hub;

import static java.nio.charset.StandardCharsets.US_ASCII;
import static java.nio.charset.StandardCharsets.UTF_8;

import dev.adder.Listener;
import dev.adder.Status;
import dev.adder.io.Digests;
import dev.adder.io.Json;
import dev.adder.io.Metadata;
import dev.adder.io.Sizes;
import dev.adder.io.TextFile;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.HttpURLConnection;
import java.net.URLEncoder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardCopyOption;
import java.nio.file.StandardOpenOption;
import java.security.MessageDigest;
import java.util.HexFormat;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;

/** Fetches one file into the cache's blobs, carrying on from where any earlier try stopped. */
record Download(
    Connections hub, String repository, String commit, Listing.RemoteFile file, Listener listener) {
  private static final int TRIES = 4;

  void into(Path blob) throws IOException {
    Path partial = blob.resolveSibling(blob.getFileName() + ".incomplete");
    if (Files.exists(partial) && Files.size(partial) > file.size()) Files.delete(partial);
    boolean resumed = Files.exists(partial);
    if (!resumed) Files.createFile(partial);
    long missing = file.size() - Files.size(partial);
    if (missing > Files.getFileStore(partial).getUsableSpace()) {
      throw Status.DEVICE_ERROR.error(
          "%s needs %s more than the disk holds. Free some space, or point HF_HOME at another"
              + " disk.",
          file.path(), Sizes.megabytes(missing - Files.getFileStore(partial).getUsableSpace()));
    }
    complete(partial);
    if (hash(partial).equals(file.hash())) {
      Files.move(partial, blob, StandardCopyOption.ATOMIC_MOVE);
      return;
    }
    Files.delete(partial);
    if (!resumed)
      throw Status.CORRUPT_MODEL.error(
          "%s of %s arrived with the wrong checksum, and was discarded. Try again.",
          file.path(), repository);
    into(blob);
  }

  private void complete(Path partial) throws IOException {
    long furthest = Files.size(partial);
    for (int failures = 0; Files.size(partial) < file.size(); ) {
      try {
        append(partial);
      } catch (IOException e) {
        failures = Files.size(partial) > furthest ? 0 : failures + 1;
        furthest = Math.max(furthest, Files.size(partial));
        if (failures == TRIES) throw e;
        LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(250L * failures * failures));
      }
    }
  }

  boolean hasWeights() {
    return file.path().matches("(?i).*\\.(gguf|safetensors)");
  }

  /** Reads a small file of JSON without keeping it. */
  Metadata json() throws IOException {
    try (InputStream in = request(0).getInputStream()) {
      return Metadata.of(
          file.path(),
          Json.parse(TextFile.read(in, file.path()), file.path(), Status.CORRUPT_MODEL));
    }
  }

  HttpURLConnection request(long from) throws IOException {
    String path = URLEncoder.encode(file.path(), UTF_8).replace("+", "%20").replace("%2F", "/");
    HttpURLConnection response =
        hub.get(hub.address("/" + repository + "/resolve/" + commit + "/" + path), from);
    Connections.check(response, repository + "/" + file.path());
    return response;
  }

  private void append(Path partial) throws IOException {
    HttpURLConnection response = request(Files.size(partial));
    // A server may ignore the range, and start again.
    boolean continues = response.getResponseCode() == HttpURLConnection.HTTP_PARTIAL;
    long done = continues ? Files.size(partial) : 0;
    try (InputStream in = response.getInputStream();
        OutputStream out =
            Files.newOutputStream(
                partial,
                continues ? StandardOpenOption.APPEND : StandardOpenOption.TRUNCATE_EXISTING)) {
      byte[] buffer = new byte[1 << 18];
      while (done < file.size()) {
        int count = in.read(buffer, 0, (int) Math.min(buffer.length, file.size() - done));
        if (count < 0) throw new IOException("the connection closed early");
        out.write(buffer, 0, count);
        done += count;
        listener.progress(file.path(), done, file.size());
      }
    }
  }

  private String hash(Path content) throws IOException {

    try (InputStream in = Files.newInputStream(content)) {
      MessageDigest digest = Digests.named(file.hash().length() == 40 ? "SHA-1" : "SHA-256");
      if (!file.inLfs()) digest.update(("blob " + file.size() + "\0").getBytes(US_ASCII));
      byte[] buffer = new byte[1 << 18];
      for (int count = in.read(buffer); count >= 0; count = in.read(buffer))
        digest.update(buffer, 0, count);
      return HexFormat.of().formatHex(digest.digest());
    }
  }
}
