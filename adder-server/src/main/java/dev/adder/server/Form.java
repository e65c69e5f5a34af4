package dev.adder.server;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.adder.io.Spool;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import org.eclipse.jetty.http.MultiPart;
import org.eclipse.jetty.http.MultiPartConfig;
import org.eclipse.jetty.http.MultiPartFormData;
import org.eclipse.jetty.io.Content;
import org.eclipse.jetty.util.Attributes;

/**
 * A multipart body: its fields as JSON would have them, and its file, which is on disk until this
 * is closed.
 */
record Form(Fields fields, Spool file) implements AutoCloseable {
  private static final int MOST_BYTES = 256 << 20;
  private static final int MOST_FIELD_BYTES = 1 << 16;
  private static final int MOST_PARTS = 100;

  static Form read(Exchange exchange) {
    String type = exchange.header("Content-Type");
    if (!type.matches("(?is)multipart/form-data.*"))
      throw new Refusal(
          415,
          "The body is no form. Send it as multipart/form-data, with the recording in its file"
              + " field.");
    MultiPartConfig limits =
        new MultiPartConfig.Builder()
            .location(Path.of(System.getProperty("java.io.tmpdir")))
            .maxParts(MOST_PARTS)
            .maxSize(MOST_BYTES)
            .maxPartSize(MOST_BYTES)
            .maxMemoryPartSize(MOST_FIELD_BYTES)
            .useFilesForPartsWithoutFileName(true)
            .build();
    try (Spool body = Spool.written(out -> exchange.copyBody(out, MOST_BYTES));
        MultiPartFormData.Parts parts = parse(body, type, limits)) {
      for (MultiPart.Part part : parts) {
        if (part.getName() == null)
          throw new Refusal(
              400, "A part of the form has no name. Give each a Content-Disposition.");
      }
      List<MultiPart.Part> files = parts.getAll("file");
      if (files.size() != 1)
        throw new Refusal(
            400, null, "file", "file must be given once, with the recording's bytes.");
      return new Form(
          fieldsOf(parts),
          Spool.of(Content.Source.asInputStream(files.getFirst().getContentSource())));
    }
  }

  @Override
  public void close() {
    file.close();
  }

  private static MultiPartFormData.Parts parse(Spool body, String type, MultiPartConfig limits) {
    try {
      return MultiPartFormData.getParts(
          Content.Source.from(body.path()), new Attributes.Mapped(), type, limits);
    } catch (RuntimeException e) {
      throw new Refusal(
          400,
          "The form is malformed, or has over "
              + MOST_PARTS
              + " parts. Send it as OpenAI's clients do.");
    }
  }

  private static Fields fieldsOf(MultiPartFormData.Parts parts) {
    var values = new LinkedHashMap<String, Object>();
    var lists = new LinkedHashMap<String, List<String>>();
    for (MultiPart.Part part : parts) {
      String name = part.getName();
      if (name.equals("file")) continue;
      if (part.getLength() > MOST_FIELD_BYTES)
        throw new Refusal(
            400,
            "A field is larger than " + (MOST_FIELD_BYTES >> 10) + " KiB, the limit. Shorten it.");
      String text = textOf(part);
      if (name.endsWith("[]") || name.equals("timestamp_granularities"))
        lists.computeIfAbsent(name.replace("[]", ""), _ -> new ArrayList<>()).add(text);
      else if (!text.isEmpty()) values.put(name, typed(name, text));
    }
    values.putAll(lists);
    return Fields.of("", values);
  }

  private static String textOf(MultiPart.Part part) {
    try {
      return part.getContentAsString(UTF_8);
    } catch (IllegalArgumentException e) {
      throw new Refusal(400, null, part.getName(), "A field of the form is not UTF-8. Send it so.");
    }
  }

  private static Object typed(String name, String text) {
    if (name.equals("stream") && text.matches("(?i)true|false")) return Boolean.valueOf(text);
    return name.equals("temperature") && text.matches("-?\\d*\\.?\\d+([eE]-?\\d+)?")
        ? (Object) Double.valueOf(text)
        : text;
  }
}
