package dev.adder.hub;

import dev.adder.Status;
import dev.adder.io.Json;
import dev.adder.io.Metadata;
import dev.adder.io.TextFile;
import java.io.IOException;
import java.io.InputStream;
import java.net.HttpURLConnection;
import java.net.URI;
import java.util.Collections;
import java.util.Map;
import java.util.Objects;
import java.util.TreeMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.jspecify.annotations.Nullable;

/** The files of a repository's newest commit, as the hub lists them. */
record Listing(String commit, Map<String, RemoteFile> files) {
  private static final int MAX_PAGES = 100;
  private static final Pattern NEXT_PAGE = Pattern.compile("<([^>]+)>;\\s*rel=\"next\"");
  private static final Pattern SAFE_PATH =
      Pattern.compile("(?:[^/\\\\:\\p{Cc}.][^/\\\\:\\p{Cc}]*+/?+){1,16}+");

  /**
   * A file of the repository.
   *
   * @param hash its SHA-256 if Git LFS holds it, and otherwise its Git object id; or "" if the hub
   *     hides it, as it does in a gated repository
   */
  record RemoteFile(String path, long size, String hash, boolean inLfs) {}

  static Listing fetch(Connections hub, String repository) throws IOException {
    String source = "the hub's listing of " + repository;
    String api = "/api/models/" + repository;
    String commit =
        hash(
            Metadata.of(source, body(hub.get(hub.address(api + "/revision/main"), 0), repository)),
            "sha");
    var files = new TreeMap<String, RemoteFile>();
    URI page = hub.address(api + "/tree/" + commit + "?recursive=true");
    for (int pages = 0; page != null && pages < MAX_PAGES; pages++) {
      HttpURLConnection response = hub.get(page, 0);
      if (pages == 0 && response.getResponseCode() == HttpURLConnection.HTTP_NOT_FOUND) {
        // Some mirrors list only the branch. Should it have moved, the files' hashes will tell.
        response.disconnect();
        page = hub.address(api + "/tree/main?recursive=true");
        response = hub.get(page, 0);
      }
      for (Metadata entry :
          new Metadata(source, Collections.singletonMap("files", body(response, repository)))
              .objects("files")) {
        Metadata content = entry.has("lfs") ? entry.object("lfs") : entry;
        String path = entry.text("path");
        if (entry.text("type").equals("file") && SAFE_PATH.matcher(path).matches()) {
          String hash = content.text("oid").matches("\\*+") ? "" : hash(content, "oid");
          files.put(
              path, new RemoteFile(path, (long) content.number("size", 0), hash, entry.has("lfs")));
        }
      }
      Matcher next =
          NEXT_PAGE.matcher(Objects.requireNonNullElse(response.getHeaderField("Link"), ""));
      page = next.find() ? Connections.resolve(page, next.group(1)) : null;
    }
    return new Listing(commit, files);
  }

  private static @Nullable Object body(HttpURLConnection response, String repository)
      throws IOException {
    Connections.check(response, repository);
    try (InputStream in = response.getInputStream()) {
      String text = TextFile.read(in, "The hub's answer");
      if (text.stripLeading().startsWith("<"))
        throw new IOException("it sent a web page in place of a listing");
      return Json.parse(text, "The hub's answer", Status.DEVICE_ERROR);
    }
  }

  // Hashes become file names in the cache.
  private static String hash(Metadata holder, String key) {
    if (!holder.text(key).matches("[0-9a-f]{40}|[0-9a-f]{64}")) throw holder.wrong(key, "a hash");
    return holder.text(key);
  }
}
