package dev.adder.chat;

import dev.adder.Status;
import dev.adder.io.Json;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/**
 * The tools that a model may call.
 *
 * @param required whether the answer must be a call
 * @param only the name of the one tool that it may call, or ""
 * @param parallel whether an answer may hold several calls
 */
public record Tools(List<Tool> all, boolean required, String only, boolean parallel) {
  public static final Tools NONE = new Tools(List.of(), false, "", true);
  private static final int MAX_TOOLS = 512;

  /** A function; a strict one's arguments are held to its schema. */
  public record Tool(String name, String description, Map<?, ?> parameters, boolean strict) {
    public Tool {
      if (!name.matches("[\\w.:-]{1,128}"))
        throw Status.INVALID_ARGUMENT.error(
            "The tool name '%s' is not allowed. Use up to 128 letters, digits and _.:- signs.",
            name);
    }

    Map<String, @Nullable Object> asJson() {
      return Json.object(
          "type",
          "function",
          "function",
          Json.object("name", name, "description", description, "parameters", parameters));
    }
  }

  public Tools {
    if (all.size() > MAX_TOOLS)
      throw Status.INVALID_ARGUMENT.error(
          "There are %d tools, and the limit is %d. Send fewer.", all.size(), MAX_TOOLS);
    if (required && all.isEmpty())
      throw Status.INVALID_ARGUMENT.error(
          "tool_choice demands a tool, but there is none. Add tools.");
    if (!only.isEmpty() && all.stream().noneMatch(tool -> tool.name.equals(only)))
      throw Status.INVALID_ARGUMENT.error(
          "tool_choice names '%s', which is not among the tools.", only);
  }

  List<Tool> allowed() {
    return all.stream().filter(tool -> only.isEmpty() || tool.name.equals(only)).toList();
  }
}
