package dev.adder.chat;

import static dev.adder.grammar.JsonRules.COLON;
import static dev.adder.grammar.JsonRules.COMMA;
import static dev.adder.grammar.Rules.SPACE;
import static dev.adder.grammar.Rules.either;
import static dev.adder.grammar.Rules.optional;
import static dev.adder.grammar.Rules.repeat;
import static dev.adder.grammar.Rules.sequence;
import static dev.adder.grammar.Rules.text;

import dev.adder.AdderException;
import dev.adder.chat.Tools.Tool;
import dev.adder.grammar.JsonRules;
import dev.adder.grammar.Notation;
import dev.adder.grammar.Prose;
import dev.adder.grammar.Rule;
import dev.adder.grammar.Rules;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import java.util.function.Supplier;
import org.jspecify.annotations.Nullable;

/**
 * Holds tool calls to their syntax and their tools' names, so that each can be parsed.
 *
 * @param guided whether to hold every tool to its schema where that can be done, strict or not
 */
record CallRules(ToolSyntax syntax, Tools tools, boolean guided) {
  private static final Map<String, String> OBJECT = Map.of("type", "object");
  private static final Rule ANY_OBJECT = JsonRules.of(OBJECT);
  private static final Rule ANY_GEMMA_OBJECT = new JsonRules(OBJECT, Notation.GEMMA).value(OBJECT);
  private static final Rule ANY_KEYWORDS = new JsonRules(OBJECT, Notation.PYTHON).keywords();
  private static final Rule HEADER_END =
      sequence(
          optional(text("<|channel|>commentary")),
          optional(Rules.words(List.of(" json", " <|constrain|>json", "<|constrain|>json"))),
          text("<|message|>"));
  private static final Rule ID =
      repeat(Rules.oneOf("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"), 9, 9);

  private static final int MOST_CALLS = 64;

  /**
   * Returns the rule for an answer that may or must make calls, and otherwise follows another rule
   * or none.
   */
  Rule answer(@Nullable Rule otherwise) {
    Rule calls = afterOpening();
    Rule alone = sequence(SPACE, Rules.words(syntax.openings()), calls);
    if (tools.required()) return alone;
    if (syntax == ToolSyntax.LLAMA)
      return Prose.branch(syntax.openings(), calls, otherwise == null ? Rules.ANYTHING : otherwise);
    return otherwise == null
        ? Prose.unless(syntax.openings().getFirst(), calls)
        : either(otherwise, alone);
  }

  private Rule afterOpening() {
    int most = tools.parallel() && tools.only().isEmpty() ? MOST_CALLS : 1;
    return switch (syntax) {
      case HERMES -> again(sequence(SPACE, object(), SPACE, text("</tool_call>")), most);
      case XML -> again(sequence(tagged(CallTags.QWEN), SPACE, text("</tool_call>")), most);
      case GLM -> again(tagged(CallTags.GLM), most);
      case MINIMAX ->
          sequence(repeat(tagged(CallTags.MINIMAX), 1, most), SPACE, text("</minimax:tool_call>"));
      case COHERE -> sequence(listOf(numbered(), most), SPACE, text("<|END_ACTION|>"));
      case NEMOTRON -> sequence(listOf(object(), most), SPACE, text("</TOOLCALL>"));
      case DEEPSEEK ->
          sequence(
              repeat(
                  each(
                      tool ->
                          sequence(
                              text(DeepSeekTokens.CALL + tool.name() + DeepSeekTokens.SEPARATOR),
                              arguments(tool),
                              text(DeepSeekTokens.END_OF_CALL))),
                  1,
                  most),
              text(DeepSeekTokens.END_OF_CALLS));
      case LLAMA -> afterNameKey("\"parameters\"");
      case MISTRAL, GRANITE -> listOf(object(), most);
      case PHI -> sequence(listOf(object(), most), optional(text("<|/tool_call|>")));
      case PYTHON ->
          sequence(
              listOf(each(tool -> sequence(text(tool.name()), keywords(tool))), most),
              text("<|tool_call_end|>"));
      case GEMMA ->
          again(
              sequence(
                  text("call:"),
                  each(tool -> sequence(text(tool.name()), arguments(tool))),
                  text("<tool_call|>")),
              most);
      case HARMONY -> each(tool -> sequence(text(tool.name()), HEADER_END, arguments(tool)));
      case MISTRAL_NAMED ->
          again(
              each(
                  tool ->
                      sequence(
                          text(tool.name()),
                          optional(sequence(text("[CALL_ID]"), ID)),
                          text("[ARGS]"),
                          arguments(tool))),
              most);
    };
  }

  private static Rule listOf(Rule call, int most) {
    return sequence(SPACE, text("["), SPACE, JsonRules.list(call, 1, most), SPACE, text("]"));
  }

  private Rule again(Rule call, int most) {
    return sequence(
        call, repeat(sequence(SPACE, Rules.words(syntax.openings()), call), 0, most - 1));
  }

  private Rule tagged(CallTags tags) {
    return sequence(
        SPACE,
        each(
            tool ->
                sequence(
                    text(tags.beforeName() + tool.name() + tags.afterName()),
                    SPACE,
                    parameters(tool, tags))),
        text(tags.end()));
  }

  private Rule numbered() {
    return sequence(
        text("{"),
        SPACE,
        text("\"tool_call_id\""),
        COLON,
        text("\""),
        repeat(Rules.oneOf("0123456789"), 1, 9),
        text("\""),
        COMMA,
        text("\"tool_name\""),
        afterNameKey("\"parameters\""));
  }

  private Rule object() {
    return sequence(text("{"), SPACE, text("\"name\""), afterNameKey("\"arguments\""));
  }

  private Rule afterNameKey(String argumentsKey) {
    Rule id =
        syntax == ToolSyntax.MISTRAL
            ? optional(sequence(COMMA, text("\"id\""), COLON, text("\""), ID, text("\"")))
            : Rules.DONE;
    return sequence(
        COLON,
        each(
            tool ->
                sequence(
                    text("\"" + tool.name() + "\""),
                    COMMA,
                    text(argumentsKey),
                    COLON,
                    arguments(tool))),
        id,
        SPACE,
        text("}"));
  }

  private Rule each(Function<Tool, Rule> rule) {
    return either(tools.allowed().stream().map(rule).toList());
  }

  private Rule arguments(Tool tool) {
    Notation notation = syntax == ToolSyntax.GEMMA ? Notation.GEMMA : Notation.JSON;
    return held(
            tool,
            () ->
                new JsonRules(tool.parameters(), notation)
                    .value(Map.of("allOf", List.of(OBJECT, tool.parameters()))))
        .orElse(notation == Notation.GEMMA ? ANY_GEMMA_OBJECT : ANY_OBJECT);
  }

  private Rule keywords(Tool tool) {
    return held(tool, () -> new JsonRules(tool.parameters(), Notation.PYTHON).keywords())
        .orElse(ANY_KEYWORDS);
  }

  private Rule parameters(Tool tool, CallTags tags) {
    return held(
            tool,
            () -> {
              var json = new JsonRules(tool.parameters());
              List<JsonRules.Member> members = json.members();
              List<Rule> rules =
                  members.stream()
                      .map(
                          member ->
                              sequence(
                                  text(
                                      tags.beforeKey()
                                          + member.name()
                                          + tags.afterKey().getFirst()
                                          + tags.padding()),
                                  tags.beforeValue(),
                                  value(json, member.schema(), tags),
                                  SPACE))
                      .toList();
              return JsonRules.inOrder(
                  rules, members.stream().map(JsonRules.Member::required).toList(), Rules.DONE);
            })
        .orElseGet(
            () ->
                repeat(
                    sequence(
                        text(tags.beforeKey()),
                        Prose.until(
                            tags.afterKey().getFirst(),
                            sequence(tags.beforeValue(), Prose.until(tags.afterValue(), SPACE)))),
                    0,
                    Integer.MAX_VALUE));
  }

  private static Rule value(JsonRules json, Object schema, CallTags tags) {
    Optional<Rule> rule =
        XmlCalls.isBare(schema) ? json.bareString(schema) : Optional.of(json.value(schema));
    return rule.map(value -> sequence(value, text(tags.padding() + tags.afterValue())))
        .orElseGet(() -> Prose.until(tags.afterValue(), Rules.DONE));
  }

  private Optional<Rule> held(Tool tool, Supplier<Rule> bySchema) {
    try {
      return tool.strict() || guided ? Optional.of(bySchema.get()) : Optional.empty();
    } catch (AdderException e) {
      if (tool.strict())
        throw e.status().error("In the tool %s: %s", tool.name(), e.getMessage()).because(e);
      return Optional.empty();
    }
  }
}
