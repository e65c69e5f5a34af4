package dev.adder.chat;

import dev.adder.grammar.Notation;
import dev.adder.io.Json;
import dev.adder.text.Text;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** The ways in which families of models write tool calls. */
public enum ToolSyntax {
  /** Qwen, Hermes and Nanbeige's JSON form; also taught to a model whose template has no tools. */
  HERMES("<tool_call>"),
  /** Nanbeige and Qwen3.5: a tag for each argument, whose strings are bare. */
  XML("<tool_call>"),
  /** GLM: the name, and then a pair of tags for each argument. */
  GLM("<tool_call>"),
  /** MiniMax: tags like XML's, with all calls in one block. */
  MINIMAX("<minimax:tool_call>"),
  /** Command R7B: a JSON list of numbered calls. */
  COHERE("<|START_ACTION|>"),
  /** Nemotron Nano 2: a JSON list of calls. */
  NEMOTRON("<TOOLCALL>"),
  /** DeepSeek V3.1: the name, and then the arguments. Its template does not list the tools. */
  DEEPSEEK(DeepSeekTokens.CALLS),
  /** Llama 3: the whole answer is the call. */
  LLAMA("{\"name\"", "{\"type\": \"function\", \"name\""),
  /** A JSON list of calls. */
  MISTRAL("[TOOL_CALLS]"),
  /** Mistral since Small 3.2: the name, and then the arguments. */
  MISTRAL_NAMED("[TOOL_CALLS]"),
  GRANITE("<|tool_call|>"),
  /** Phi-4-mini: the same, but its tools are a field of the system message. */
  PHI("<|tool_call|>"),
  /** LFM2: a list of calls in Python. */
  PYTHON("<|tool_call_start|>"),
  /** Gemma 4: a name and an object in a notation of its own. */
  GEMMA("<|tool_call>"),
  /** gpt-oss: one call, as a message to the tool. */
  HARMONY("to=functions.", "<|channel|>commentary to=functions.");

  /** Tokens that may be control tokens, yet must be seen in an answer. */
  static final Set<String> MARKERS =
      Set.of(
          "<think>",
          "</think>",
          "<tool_call>",
          "</tool_call>",
          "<|tool_call|>",
          "[TOOL_CALLS]",
          "[CALL_ID]",
          "[ARGS]",
          "<|/tool_call|>",
          "<|tool_call_start|>",
          "<|tool_call_end|>",
          "<|tool_call>",
          "<tool_call|>",
          Notation.GEMMA_QUOTE,
          "<|channel>",
          "<channel|>",
          "<|start|>",
          "<|channel|>",
          "<|constrain|>",
          "<|message|>",
          "<|end|>",
          "<arg_key>",
          "</arg_key>",
          "<arg_value>",
          "</arg_value>",
          "<minimax:tool_call>",
          "</minimax:tool_call>",
          "<|START_ACTION|>",
          "<|END_ACTION|>",
          "<|START_THINKING|>",
          "<|END_THINKING|>",
          "<TOOLCALL>",
          "</TOOLCALL>",
          DeepSeekTokens.CALLS,
          DeepSeekTokens.CALL,
          DeepSeekTokens.SEPARATOR,
          DeepSeekTokens.END_OF_CALL,
          DeepSeekTokens.END_OF_CALLS,
          "[THINK]",
          "[/THINK]");

  private final String opening;
  private final String otherOpening;

  ToolSyntax(String opening) {
    this(opening, opening);
  }

  ToolSyntax(String opening, String otherOpening) {
    this.opening = opening;
    this.otherOpening = otherOpening;
  }

  /** Recognises the syntax that a template asks for or writes. */
  static Optional<ToolSyntax> of(String template, Map<String, ?> variables) {
    if (template.contains("<function=")
        && template.contains("<parameter=")
        && !Objects.equals(variables.get("tool_call_format"), "json")) return Optional.of(XML);
    if (ThoughtSyntax.of(template) == ThoughtSyntax.HARMONY) return Optional.of(HARMONY);
    if (template.contains("<arg_key>")) return Optional.of(GLM);
    if (template.contains(MINIMAX.opening)) return Optional.of(MINIMAX);
    if (template.contains(COHERE.opening)) return Optional.of(COHERE);
    if (template.contains(NEMOTRON.opening)) return Optional.of(NEMOTRON);
    // Earlier models fence their arguments, and are taught Hermes' form instead.
    if (template.contains(DEEPSEEK.opening) && !template.contains("```json"))
      return Optional.of(DEEPSEEK);
    if (template.contains(GEMMA.opening)) return Optional.of(GEMMA);
    if (template.contains("<|/tool|>")) return Optional.of(PHI);
    if (template.contains("List of tools: ") || template.contains(PYTHON.opening))
      return Optional.of(PYTHON);
    if (template.contains("[TOOL_CALLS]"))
      return Optional.of(template.contains("[ARGS]") ? MISTRAL_NAMED : MISTRAL);
    if (template.contains("<|tool_call|>")) return Optional.of(GRANITE);
    if (template.contains("<tool_call>")) return Optional.of(HERMES);
    return template.contains("\"parameters\": ") && template.contains("ipython")
        ? Optional.of(LLAMA)
        : Optional.empty();
  }

  /** Returns the texts that start the calls. */
  List<String> openings() {
    return Stream.of(opening, otherOpening).distinct().toList();
  }

  /** Says whether a call is the whole answer, so that an opening within text is none. */
  boolean opensOnlyAtStart() {
    return this == LLAMA || this == HARMONY;
  }

  /** Says whether results have a role of their own even where the template writes no calls. */
  boolean hasToolRole() {
    return this == GRANITE || this == PHI || this == PYTHON;
  }

  CallReader reader(Tools tools) {
    return switch (this) {
      case XML -> new XmlCalls(CallTags.QWEN, tools);
      case GLM -> new XmlCalls(CallTags.GLM, tools);
      case MINIMAX -> new XmlCalls(CallTags.MINIMAX, tools);
      case PYTHON -> new LiteralCalls(Notation.PYTHON);
      case GEMMA -> new LiteralCalls(Notation.GEMMA);
      case HERMES,
          LLAMA,
          MISTRAL,
          MISTRAL_NAMED,
          GRANITE,
          PHI,
          HARMONY,
          COHERE,
          NEMOTRON,
          DEEPSEEK ->
          new JsonCalls(this);
    };
  }

  /** Writes earlier calls into a message, for a template that would drop them. */
  Text write(String content, List<Message.Call> calls) {
    var out = new Text.Builder().add(Text.foreign(content));
    if (this == PYTHON)
      return out.add(opening)
          .add(Text.foreign(calls.stream().map(ToolSyntax::inPython).toList().toString()))
          .add("<|tool_call_end|>")
          .build();
    List<String> objects =
        calls.stream()
            .map(
                call ->
                    "{\"name\": "
                        + Json.write(call.name())
                        + ", \""
                        + (this == LLAMA ? "parameters" : "arguments")
                        + "\": "
                        + Json.write(call.shownArguments())
                        + "}")
            .toList();
    if (this == GRANITE || this == PHI)
      return out.add(opening)
          .add(Text.foreign(objects.toString()))
          .add(this == PHI ? "<|/tool_call|>" : "")
          .build();
    for (String object : objects)
      out.add(out.length() == 0 ? "" : "\n")
          .add(this == LLAMA ? "" : "<tool_call>\n")
          .add(Text.foreign(object))
          .add(this == LLAMA ? "" : "\n</tool_call>");
    return out.build();
  }

  private static String inPython(Message.Call call) {
    return call.shownArguments().entrySet().stream()
        .map(
            each ->
                Notation.PYTHON.bareKey(each.getKey())
                    + "="
                    + Notation.PYTHON.write(each.getValue()))
        .collect(Collectors.joining(", ", call.name() + "(", ")"));
  }
}
