package dev.adder.server;

/** Anthropic's blocks that bring a text to read, as the model is shown them. */
final class Documents {
  private Documents() {}

  static String document(Fields block) {
    Fields source = block.object("source");
    String text =
        switch (source.text("type")) {
          case "text" -> source.text("data");
          case "content" -> source.content("content");
          default ->
              throw source.wrong(
                  "type",
                  "must be text or content. Adder reads no PDF, and fetches nothing; send the"
                      + " document's text");
        };
    return tagged("document", line(block, "title") + line(block, "context") + text);
  }

  static String searchResult(Fields block) {
    return tagged(
        "search_result", line(block, "title") + line(block, "source") + block.content("content"));
  }

  private static String line(Fields block, String key) {
    return block.text(key, "").isEmpty() ? "" : key + ": " + block.text(key) + "\n";
  }

  private static String tagged(String tag, String text) {
    return "<" + tag + ">\n" + text + "\n</" + tag + ">";
  }
}
