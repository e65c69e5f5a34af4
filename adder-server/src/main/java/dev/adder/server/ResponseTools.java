package dev.adder.server;

import dev.adder.chat.Message;
import dev.adder.chat.Tools;
import dev.adder.io.Json;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * The tools of a request for a response. A model knows only functions, so a custom tool becomes one
 * of a single text, and a namespace joins its tools' names.
 */
final class ResponseTools {
  private static final Map<String, ?> ONE_TEXT =
      Json.object(
          "type",
          "object",
          "properties",
          Map.of("input", Map.of("type", "string")),
          "required",
          List.of("input"),
          "additionalProperties",
          false);

  /** A tool as the client knows it; its namespace may be "". */
  record Declared(String namespace, String name, boolean isCustom) {}

  private final Map<String, Declared> byShownName = new HashMap<>();
  private final List<Tools.Tool> shown = new ArrayList<>();
  private final Work work;

  ResponseTools(Work work) {
    this.work = work;
    work.body.objects("tools").forEach(tool -> add(tool, "", ""));
  }

  Tools chosen() {
    return Requests.chosen(
        work.body,
        shown,
        tool -> {
          if (!tool.text("type", "function").matches("function|custom"))
            throw tool.unsupportedValue("type");
          return shownName(tool.has("function") ? tool.object("function") : tool);
        });
  }

  Declared of(Message.Call call) {
    return byShownName.getOrDefault(call.name(), new Declared("", call.name(), false));
  }

  /** Returns the name that the model knows a call's tool by. */
  static String shownName(Fields call) {
    return shownName(call.text("namespace", ""), call.text("name"));
  }

  private static String shownName(String namespace, String name) {
    return namespace + (namespace.isEmpty() || namespace.endsWith("_") ? "" : "__") + name;
  }

  private void add(Fields given, String namespace, String about) {
    String type = given.text("type", "function");
    Fields tool = given.has("function") ? given.object("function") : given;
    if (type.equals("namespace") && namespace.isEmpty()) {
      tool.objects("tools")
          .forEach(inner -> add(inner, tool.text("name"), tool.text("description", "")));
    } else if (type.matches("function|custom")) {
      boolean isCustom = type.equals("custom");
      String name = shownName(namespace, tool.text("name"));
      if (byShownName.put(name, new Declared(namespace, tool.text("name"), isCustom)) != null)
        throw tool.wrong("name", "is that of another tool too");
      Tools.Tool function = Requests.tool(tool, "parameters");
      String description =
          (about + "\n" + function.description() + (isCustom ? grammarOf(tool) : "")).strip();
      shown.add(
          new Tools.Tool(
              name,
              description,
              isCustom ? ONE_TEXT : function.parameters(),
              isCustom || function.strict()));
    } else {
      work.remarks.onHostedTool(type);
    }
  }

  private String grammarOf(Fields tool) {
    Fields format = tool.object("format");
    if (!format.text("type", "text").equals("grammar")) return "";
    work.remarks.tell(
        "A request's custom tool has a grammar, which the model is shown but not held to.");
    return "\nIts input must follow this "
        + format.text("syntax")
        + " grammar:\n"
        + format.text("definition");
  }
}
