package dev.adder.server;

import dev.adder.Sampling;
import dev.adder.chat.Options;
import dev.adder.chat.Tools;
import dev.adder.io.Json;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** What the protocols' requests have in common. */
final class Requests {
  static final int MAX_ALTERNATIVES = 20;
  static final int MAX_ANSWERS = 128;

  private static final int MAX_STOPS = 64;
  private static final int MAX_STOP_LENGTH = 1000;
  private static final Map<String, Object> NO_PARAMETERS =
      Map.of("type", "object", "properties", Map.of(), "additionalProperties", false);

  private Requests() {}

  /** Reads sampling, with the options that other local servers have made usual. */
  static Options options(Fields body, int maxTokens, String stopKey, int alternatives) {
    List<String> stops = body.texts(stopKey).stream().filter(stop -> !stop.isEmpty()).toList();
    if (stops.size() > MAX_STOPS
        || stops.stream().anyMatch(stop -> stop.length() > MAX_STOP_LENGTH))
      throw body.wrong(
          stopKey, "may hold " + MAX_STOPS + " strings of " + MAX_STOP_LENGTH + " characters");
    Sampling sampling = Sampling.defaults().withMaxTokens(maxTokens).withStop(stops);
    if (body.has("temperature"))
      sampling = sampling.withTemperature(body.number("temperature", 0, 2));
    if (body.has("top_p")) sampling = sampling.withTopP(body.number("top_p", 0, 1));
    if (body.has("top_k"))
      sampling = sampling.withTopK(Math.max(0, body.integer("top_k", -1, Integer.MAX_VALUE, 0)));
    if (body.has("min_p")) sampling = sampling.withMinP(body.number("min_p", 0, 1));
    if (body.has("presence_penalty"))
      sampling = sampling.withPresencePenalty(body.number("presence_penalty", -2, 2));
    if (body.has("frequency_penalty"))
      sampling = sampling.withFrequencyPenalty(body.number("frequency_penalty", -2, 2));
    for (String key : List.of("repeat_penalty", "repetition_penalty")) {
      if (body.has(key)) sampling = sampling.withRepeatPenalty(body.number(key, 0, 100));
    }
    if (body.get("seed") instanceof Number seed) sampling = sampling.withSeed(seed.longValue());
    else if (body.has("seed")) throw body.wrong("seed", "must be a whole number");
    Fields biases = body.object("logit_bias");
    var bias = new HashMap<Integer, Float>();
    for (Object key : biases.values().keySet()) {
      if (!key.toString().matches("\\d{1,9}"))
        throw body.wrong("logit_bias", "must have token ids as its keys");
      bias.put(Integer.valueOf(key.toString()), (float) biases.number(key.toString(), -100, 100));
    }
    return new Options(sampling, bias, alternatives, body.flag("ignore_eos", false));
  }

  static int maxTokens(Fields body, String key, int fallback) {
    return body.integer(key, 1, Integer.MAX_VALUE, fallback);
  }

  static Tools.Tool tool(Fields function, String schemaKey) {
    return new Tools.Tool(
        function.text("name"),
        function.text("description", ""),
        function.has(schemaKey) ? function.object(schemaKey).values() : NO_PARAMETERS,
        function.flag("strict", false));
  }

  /**
   * Reads OpenAI's tools, in which a function's fields lie either under "function" or beside its
   * type.
   */
  static Tools openAiTools(Fields body) {
    List<Tools.Tool> tools =
        body.objects("tools").stream().map(tool -> tool(function(tool), "parameters")).toList();
    boolean parallel = body.flag("parallel_tool_calls", true);
    if (!(body.get("tool_choice") instanceof Map))
      return tools(tools, body, "tool_choice", body.text("tool_choice", "auto"), parallel);
    Fields choice = body.object("tool_choice");
    if (!choice.text("type", "").equals("allowed_tools"))
      return new Tools(tools, true, function(choice).text("name"), parallel);
    Fields allowed = choice.has("allowed_tools") ? choice.object("allowed_tools") : choice;
    List<String> names =
        allowed.objects("tools").stream().map(tool -> function(tool).text("name")).toList();
    return tools(
        tools.stream().filter(tool -> names.contains(tool.name())).toList(),
        allowed,
        "mode",
        allowed.text("mode", "auto"),
        parallel);
  }

  static Tools tools(
      List<Tools.Tool> tools, Fields holder, String key, String mode, boolean parallel) {
    return switch (mode) {
      case "none" -> Tools.NONE;
      case "auto", "required", "any" -> new Tools(tools, !mode.equals("auto"), "", parallel);
      default -> throw holder.unsupportedValue(key);
    };
  }

  private static Fields function(Fields tool) {
    if (!tool.text("type", "function").equals("function")) throw tool.unsupportedValue("type");
    return tool.has("function") ? tool.object("function") : tool;
  }

  /** Returns the schema that a format asks for, or null for plain text. */
  static @Nullable Object schema(Fields format) {
    Fields holder = format.has("json_schema") ? format.object("json_schema") : format;
    return switch (format.text("type", "text")) {
      case "text" -> null;
      case "json_object" -> holder.has("schema") ? holder.get("schema") : Map.of("type", "object");
      case "json_schema" -> {
        if (!holder.has("schema")) throw holder.wrong("schema", "is missing");
        yield holder.get("schema");
      }
      default -> throw format.unsupportedValue("type");
    };
  }

  /** Returns the template's variables, for an effort of reasoning that may be "". */
  static Map<String, @Nullable Object> variables(Fields body, String effort) {
    var variables = new HashMap<String, @Nullable Object>();
    if (!effort.isEmpty())
      variables.putAll(
          Map.of("reasoning_effort", effort, "enable_thinking", !effort.equals("none")));
    body.object("chat_template_kwargs")
        .values()
        .forEach((key, value) -> variables.put(key.toString(), value));
    return variables;
  }

  static String role(Fields message) {
    String role = message.text("role");
    if (!List.of("system", "developer", "user", "assistant").contains(role))
      throw message.unsupportedValue("role");
    return role.equals("developer") ? "system" : role;
  }

  /** Returns a call's arguments, which should be text, though some clients send the object. */
  static String arguments(Fields call) {
    return call.get("arguments") instanceof Map<?, ?> object
        ? Json.write(object)
        : call.text("arguments", "{}");
  }
}
