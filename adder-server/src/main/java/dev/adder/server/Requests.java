package dev.adder.server;

import dev.adder.Sampling;
import dev.adder.Status;
import dev.adder.chat.Message;
import dev.adder.chat.Options;
import dev.adder.chat.Tools;
import dev.adder.io.Json;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** What the protocols' requests have in common. */
final class Requests {
  static final int MAX_ALTERNATIVES = 20;
  static final int MAX_ANSWERS = 128;

  /** Stands for no limit on tokens but the one that the model's name brings. */
  static final int UNSTATED = -1;

  private static final int MAX_STOPS = 64;
  private static final int MAX_STOP_LENGTH = 1000;
  private static final Map<String, Object> NO_PARAMETERS =
      Map.of("type", "object", "properties", Map.of(), "additionalProperties", false);

  private static final Object ANY_OBJECT = Map.of("type", "object");

  private Requests() {}

  /** Reads sampling, over what the model's name brings. */
  static Options options(Work work, int maxTokens, int alternatives) {
    return options(work, work.body, maxTokens, alternatives);
  }

  static Options options(Work work, Fields given, int maxTokens, int alternatives) {
    Sampling usual = usual(Fields.of("The model's options", work.offer().preset().options()));
    Sampling sampling =
        sampling(given, maxTokens == UNSTATED ? usual : usual.withMaxTokens(maxTokens));
    return new Options(
        sampling, bias(given), alternatives, given.flag("ignore_eos", false), work.sharing());
  }

  /** Reads the options that a model's name brings. */
  static Sampling usual(Fields preset) {
    ForeignOptions.refuse(preset, Set.of());
    int most = maxTokens(preset, 0, 0);
    return sampling(preset, Sampling.defaults())
        .withMaxTokens(most == 0 ? Integer.MAX_VALUE : most);
  }

  // This takes the options that other local servers have made usual too.
  private static Sampling sampling(Fields body, Sampling base) {
    String stopKey = body.nameAmong("stop", "stop_sequences");
    List<String> stops = body.texts(stopKey).stream().filter(stop -> !stop.isEmpty()).toList();
    if (stops.size() > MAX_STOPS
        || stops.stream().anyMatch(stop -> stop.length() > MAX_STOP_LENGTH))
      throw body.wrong(
          stopKey, "may hold " + MAX_STOPS + " strings of " + MAX_STOP_LENGTH + " characters");
    Sampling sampling = body.has(stopKey) ? base.withStop(stops) : base;
    if (body.has("repeat_last_n"))
      sampling =
          sampling.withPenaltyWindow(body.integer("repeat_last_n", -1, Integer.MAX_VALUE, -1));
    if (body.has("temperature"))
      sampling =
          sampling.withTemperature(body.number("temperature", 0, body.path().isEmpty() ? 2 : 100));
    if (body.has("top_p")) sampling = sampling.withTopP(body.number("top_p", 0, 1));
    if (body.has("top_k"))
      sampling = sampling.withTopK(body.integer("top_k", -1, Integer.MAX_VALUE, 0));
    if (body.has("min_p")) sampling = sampling.withMinP(body.number("min_p", 0, 1));
    if (body.has("presence_penalty"))
      sampling = sampling.withPresencePenalty(body.number("presence_penalty", -2, 2));
    if (body.has("frequency_penalty"))
      sampling = sampling.withFrequencyPenalty(body.number("frequency_penalty", -2, 2));
    for (String key : List.of("repeat_penalty", "repetition_penalty")) {
      if (body.has(key)) sampling = sampling.withRepeatPenalty(body.number(key, 0, 100));
    }
    String seedKey = body.nameAmong("seed", "random_seed");
    if (body.get(seedKey) instanceof Number seed && seed.doubleValue() % 1 == 0)
      sampling = sampling.withSeed(seed.longValue());
    else if (body.has(seedKey)) throw body.wrong(seedKey, "must be a whole number");
    return sampling;
  }

  private static Map<Integer, Float> bias(Fields body) {
    Fields biases = body.object("logit_bias");
    var bias = new HashMap<Integer, Float>();
    for (Object key : biases.values().keySet()) {
      if (!key.toString().matches("\\d{1,9}"))
        throw body.wrong("logit_bias", "must have token ids as its keys");
      bias.put(Integer.valueOf(key.toString()), (float) biases.number(key.toString(), -100, 100));
    }
    return bias;
  }

  /**
   * Reads the limit under any server's name for it. As in llama.cpp and Ollama, -1 and -2 set none.
   */
  static int maxTokens(Fields body, int least, int fallback) {
    String key =
        body.nameAmong(
            "max_completion_tokens",
            "max_output_tokens",
            "max_tokens",
            "max_new_tokens",
            "n_predict",
            "num_predict");
    if (!body.has(key)) return fallback;
    int most = body.integer(key, -2, Integer.MAX_VALUE, fallback);
    return most < 0 ? Integer.MAX_VALUE : body.integer(key, least, Integer.MAX_VALUE, fallback);
  }

  static int answers(Fields body) {
    int count = body.integer("n", 1, MAX_ANSWERS, 1);
    if (body.integer("best_of", 1, MAX_ANSWERS, count) > count) throw body.unsupported("best_of");
    return count;
  }

  static Tools.Tool tool(Fields function, String schemaKey) {
    return new Tools.Tool(
        function.text("name"),
        function.text("description", ""),
        function.has(schemaKey) ? function.object(schemaKey).values() : NO_PARAMETERS,
        function.flag("strict", false));
  }

  /** Reads OpenAI's functions, whose fields lie either under "function" or beside their type. */
  static Tools openAiTools(Fields body) {
    return chosen(
        body,
        body.objects("tools").stream().map(tool -> tool(function(tool), "parameters")).toList(),
        tool -> function(tool).text("name"));
  }

  /** Applies OpenAI's tool_choice, given how it names a tool. */
  static Tools chosen(Fields body, List<Tools.Tool> tools, Function<Fields, String> nameOf) {
    boolean parallel = body.flag("parallel_tool_calls", true);
    if (!(body.get("tool_choice") instanceof Map))
      return tools(tools, body, "tool_choice", body.text("tool_choice", "auto"), parallel);
    Fields choice = body.object("tool_choice");
    if (!choice.text("type", "").equals("allowed_tools"))
      return new Tools(tools, true, nameOf.apply(choice), parallel);
    Fields allowed = choice.has("allowed_tools") ? choice.object("allowed_tools") : choice;
    Set<String> names = allowed.objects("tools").stream().map(nameOf).collect(Collectors.toSet());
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

  /**
   * Returns the schema that a request asks for, in its protocol's format or as vLLM and llama.cpp
   * take it, or null for plain text.
   */
  static @Nullable Object schema(Fields body, Fields format) {
    Fields structured = body.object("structured_outputs");
    var schemas =
        new HashSet<>(
            Stream.of(
                    schema(format),
                    schemaAt(body, "guided_json"),
                    schemaAt(body, "json_schema"),
                    schemaAt(structured, "json"))
                .filter(Objects::nonNull)
                .toList());
    boolean wantsObject = body.flag("guided_json_object", false);
    if (structured.flag("json_object", false) || wantsObject) schemas.add(ANY_OBJECT);
    structured.refuse(structured.unread().toArray(String[]::new));
    if (schemas.size() > 1) schemas.remove(ANY_OBJECT);
    if (schemas.size() > 1)
      throw new Refusal(400, "The request has two different schemas for its answer. Send one.");
    return schemas.stream().findFirst().orElse(null);
  }

  private static @Nullable Object schemaAt(Fields holder, String key) {
    return holder.get(key) instanceof String text
        ? Json.parse(text, key, Status.INVALID_ARGUMENT)
        : holder.get(key);
  }

  private static @Nullable Object schema(Fields format) {
    Fields holder = format.has("json_schema") ? format.object("json_schema") : format;
    return switch (format.text("type", "text")) {
      case "text" -> null;
      case "json_object" -> holder.has("schema") ? holder.get("schema") : ANY_OBJECT;
      case "json_schema" -> {
        if (!holder.has("schema")) throw holder.wrong("schema", "is missing");
        yield holder.get("schema");
      }
      default -> throw format.unsupportedValue("type");
    };
  }

  /**
   * Returns the template's variables, with the wish for reasoning under any server's name for it.
   */
  static Map<String, @Nullable Object> variables(Fields body) {
    var variables = new HashMap<String, @Nullable Object>();
    Fields reasoning = body.object("reasoning");
    Stream.of(
            body.get("think"),
            body.object("output_config").get("effort"),
            reasoning.get("effort"),
            body.text("reasoning_effort", ""))
        .filter(effort -> effort instanceof String text && !text.isEmpty())
        .forEach(
            effort ->
                variables.putAll(
                    Map.of("reasoning_effort", effort, "enable_thinking", !effort.equals("none"))));
    Stream.of(body.get("think"), reasoning.get("enabled"), body.get("enable_thinking"))
        .filter(Boolean.class::isInstance)
        .forEach(wanted -> variables.put("enable_thinking", wanted));
    Fields thinking = body.object("thinking");
    if (thinking.has("type"))
      variables.put("enable_thinking", !thinking.text("type").equals("disabled"));
    body.object("chat_template_kwargs")
        .values()
        .forEach((key, value) -> variables.put(key.toString(), value));
    return variables;
  }

  static int thinkingBudget(Fields body) {
    return IntStream.of(
            body.object("thinking").integer("budget_tokens", 0, Integer.MAX_VALUE, -1),
            body.object("reasoning").integer("max_tokens", -1, Integer.MAX_VALUE, -1),
            body.integer(
                body.nameAmong(
                    "thinking_budget",
                    "thinking_budget_tokens",
                    "thinking_token_budget",
                    "reasoning_budget"),
                -1,
                Integer.MAX_VALUE,
                -1))
        .filter(tokens -> tokens >= 0)
        .min()
        .orElse(Integer.MAX_VALUE);
  }

  /**
   * Says whether the last message is the start of the answer, given whether the protocol takes it
   * so.
   */
  static boolean continues(Fields body, List<Message> messages, boolean usually) {
    boolean continues = body.flag("continue_final_message", usually);
    if (continues && !isStartOfAnswer(messages.getLast()))
      throw body.wrong(
          "continue_final_message", "needs a last message of the assistant's, with no calls");
    if (!body.flag("add_generation_prompt", true) && !continues)
      throw body.unsupportedValue("add_generation_prompt");
    return continues;
  }

  static boolean isStartOfAnswer(Message message) {
    return message.role().equals("assistant") && message.calls().isEmpty();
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
