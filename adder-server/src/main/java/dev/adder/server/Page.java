package dev.adder.server;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.adder.io.TextFile;
import java.util.Map;
import java.util.function.Consumer;

/** The chat page and its few files, which are all that it may load. */
final class Page {
  private static final String POLICY =
      "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:;"
          + " base-uri 'none'; form-action 'none'; frame-ancestors 'none'";
  private static final String SCRIPT = "text/javascript";

  private Page() {}

  static Map<String, Consumer<Exchange>> routes() {
    return Map.of(
        "/",
        file("index.html", "text/html"),
        "/page.css",
        file("page.css", "text/css"),
        "/page.js",
        file("page.js", SCRIPT),
        "/answer.js",
        file("answer.js", SCRIPT),
        "/client.js",
        file("client.js", SCRIPT),
        "/dictation.js",
        file("dictation.js", SCRIPT),
        "/pictures.js",
        file("pictures.js", SCRIPT),
        "/storage.js",
        file("storage.js", SCRIPT),
        "/markdown.js",
        file("markdown.js", SCRIPT),
        "/marked.js",
        file("/META-INF/resources/webjars/marked/18.1.3/lib/marked.esm.js", SCRIPT));
  }

  private static Consumer<Exchange> file(String name, String type) {
    byte[] bytes = TextFile.resource(Page.class, name).getBytes(UTF_8);
    return exchange -> {
      exchange.setHeader("Content-Security-Policy", POLICY);
      exchange.setHeader("Referrer-Policy", "no-referrer");
      exchange.send(200, type + "; charset=utf-8", bytes);
    };
  }
}
