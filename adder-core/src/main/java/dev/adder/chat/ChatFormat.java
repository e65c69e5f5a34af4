package dev.adder.chat;

import static java.util.Objects.requireNonNull;

import dev.adder.AdderException;
import dev.adder.Image;
import dev.adder.Status;
import dev.adder.grammar.JsonRules;
import dev.adder.grammar.Prose;
import dev.adder.grammar.Rule;
import dev.adder.grammar.Rules;
import dev.adder.io.Digests;
import dev.adder.io.Json;
import dev.adder.model.Tower;
import dev.adder.template.Template;
import dev.adder.text.Text;
import java.time.LocalDateTime;
import java.time.ZoneId;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Collectors;
import org.jspecify.annotations.Nullable;

/**
 * Turns a conversation into the text that one model's template makes of it, working around what the
 * template lacks.
 */
final class ChatFormat {

  private static final String PROBE = "probe_4711";

  private final String source;
  private final Template template;
  private final Map<String, @Nullable Object> given;
  private final ThoughtSyntax thoughts;
  private final boolean toolsInSystem;
  private final boolean takesStrings;
  private final boolean takesSystem;
  private final boolean listsTools;
  private final boolean knowsCalls;
  private final boolean writesCalls;

  ChatFormat(String source, Map<String, @Nullable Object> given) {
    this.source = source;
    this.given = given;
    template = new Template(source);
    thoughts = ThoughtSyntax.of(source);
    toolsInSystem = ToolSyntax.of(source, Map.of()).equals(Optional.of(ToolSyntax.PHI));
    // Some templates for pictures would pass over content that is no list, without an error.
    takesStrings =
        shows(List.of(Json.object("role", "user", "content", PROBE)), null)
            || !shows(List.of(Json.object("role", "user", "content", parts(List.of(PROBE)))), null);
    Map<String, @Nullable Object> question = Json.object("role", "user", "content", content("?"));
    takesSystem =
        shows(List.of(Json.object("role", "system", "content", content(PROBE)), question), null);
    listsTools =
        toolsInSystem
            || ToolSyntax.of(source, Map.of()).isPresent()
                && shows(
                    List.of(question),
                    List.of(
                        new Tools.Tool(
                                PROBE, "", Map.of("type", "object", "properties", Map.of()), false)
                            .asJson()));
    knowsCalls =
        listsTools || ToolSyntax.of(source, Map.of()).equals(Optional.of(ToolSyntax.DEEPSEEK));
    writesCalls = knowsCalls && source.contains("tool_calls");
  }

  ThoughtSyntax thoughts() {
    return thoughts;
  }

  ToolSyntax syntax(ChatRequest request) {
    return ToolSyntax.of(source, request.variables())
        .filter(_ -> knowsCalls)
        .orElse(ToolSyntax.HERMES);
  }

  Text render(ChatRequest request, LocalDateTime now) {
    return render(request, now, null);
  }

  /** Renders a conversation that has pictures, and returns the text around their placeholders. */
  List<Text> render(ChatRequest request, Tower.Markers markers, LocalDateTime now) {
    if (request.messages().stream()
        .anyMatch(message -> message.role().equals("assistant") && !message.pictures().isEmpty()))
      throw Status.INVALID_ARGUMENT.error(
          "The assistant's messages cannot hold pictures. Send them as the user's, or as a tool's"
              + " result.");
    int pieces = request.pictures().size() + 1;
    try {
      List<Text> own = render(request, now).splitAt(markers.placeholder());
      if (own.size() == pieces) return own;
    } catch (AdderException takesNoParts) {
      // Its other faults show again below.
    }
    for (ChatRequest each :
        List.of(request, request.withMessages(withResultsShownApart(request.messages())))) {
      List<Text> written = render(each, now, markers.written()).splitAt(markers.placeholder());
      if (written.size() == pieces) return written;
    }
    throw Status.UNSUPPORTED.error(
        "The model's chat template has no place for one of the pictures. Send them in the user's"
            + " messages.");
  }

  // For templates that print a result as JSON, where a marker could not be told from the result's
  // own text.
  private static List<Message> withResultsShownApart(List<Message> messages) {
    var all = new ArrayList<Message>();
    var waiting = new ArrayList<Image>();
    for (int i = 0; i < messages.size(); i++) {
      Message message = messages.get(i);
      boolean isResult = message.role().equals("tool");
      all.add(isResult ? Message.result(message.callId(), message.content()) : message);
      if (isResult) message.pictures().forEach(each -> waiting.add(each.image()));
      if (!waiting.isEmpty()
          && (i + 1 == messages.size() || !messages.get(i + 1).role().equals("tool"))) {
        all.add(Message.of("user", "").after(waiting));
        waiting.clear();
      }
    }
    return all;
  }

  /**
   * Takes what to write into the text for each picture, or null to give the template a message's
   * parts.
   */
  private Text render(ChatRequest request, LocalDateTime now, @Nullable String marker) {
    var messages = new ArrayList<>(request.messages());
    String started = request.continues() ? messages.removeLast().content() : "";
    if (messages.isEmpty())
      throw Status.INVALID_ARGUMENT.error("There is no message to answer. Give at least one.");
    if (!started.isBlank() && (request.schema() != null || request.tools().required()))
      throw Status.UNSUPPORTED.error(
          "An answer that has been started cannot be made to follow a schema or to call a tool."
              + " Leave out one or the other.");
    List<Map<String, @Nullable Object>> tools =
        request.tools().all().stream().map(Tools.Tool::asJson).toList();
    int leading =
        (int) messages.stream().takeWhile(message -> message.role().equals("system")).count();
    if (!tools.isEmpty() && !listsTools)
      messages.add(
          leading,
          Message.of(
              "system",
              toolLesson(
                  syntax(request),
                  tools.stream()
                      .map(tool -> Json.write(tool.get("function")))
                      .collect(Collectors.joining("\n")))));
    if (!tools.isEmpty() && toolsInSystem && leading == 0)
      messages.addFirst(Message.of("system", ""));
    List<Map<String, @Nullable Object>> turns = arrange(messages, syntax(request), marker);
    if (!tools.isEmpty() && toolsInSystem)
      turns
          .getFirst()
          .put("tools", Json.write(tools.stream().map(tool -> tool.get("function")).toList()));
    var variables = new HashMap<String, @Nullable Object>(request.variables());
    variables.putAll(given);
    variables.put("add_generation_prompt", true);
    return new Text.Builder()
        .add(rendered(variables, turns, listsTools ? tools : List.of(), now))
        .add(request.continues() ? thoughts.beforeContent : "")
        .add(Text.foreign(started))
        .build();
  }

  // A request is shown as it came if the template takes it, and otherwise in the nearest form that
  // it does.
  private Text rendered(
      Map<String, @Nullable Object> variables,
      List<Map<String, @Nullable Object>> turns,
      List<Map<String, @Nullable Object>> tools,
      LocalDateTime now) {
    AdderException refusal = null;
    for (int attempt = 0; attempt < 4; attempt++) {
      variables.put("messages", attempt % 2 == 0 ? turns : Simplified.turns(turns));
      variables.put(
          "tools", tools.isEmpty() ? null : attempt < 2 ? tools : Simplified.tools(tools));
      try {
        return template.render(variables, now);
      } catch (AdderException e) {
        if (refusal == null) refusal = e;
      }
    }
    throw requireNonNull(refusal);
  }

  /** Says whether rendered text ends inside a think block. */
  boolean endsInThought(Text text) {
    return text.toString().stripTrailing().endsWith(thoughts.opening);
  }

  /** Returns what the answer must look like, unless it is free. */
  @Nullable Rule rule(ChatRequest request, Text rendered) {
    Rule json =
        request.schema() == null
            ? null
            : Rules.sequence(Rules.SPACE, JsonRules.of(request.schema()));
    Rule content = json;
    boolean hasHeader = !thoughts.beforeContent.isEmpty();
    if (hasHeader && request.continues()) return json;
    if (hasHeader)
      content =
          Rules.sequence(Rules.text(thoughts.beforeContent), json == null ? Rules.ANYTHING : json);
    Rule answer =
        request.tools().all().isEmpty()
            ? content
            : new CallRules(
                    syntax(request), request.tools(), !listsTools || request.tools().required())
                .answer(content);
    if (answer == null && request.thinkingBudget() == Integer.MAX_VALUE) return null;
    Rule rest = answer == null ? Rules.ANYTHING : answer;
    if (endsInThought(rendered)) return thoughts.thought(rest);
    boolean mayThink =
        source.contains(thoughts.opening)
            && !rendered.toString().stripTrailing().endsWith(thoughts.closing)
            && !request.continues();
    return mayThink
        ? Prose.branch(List.of(thoughts.opening), thoughts.thought(rest), rest)
        : answer;
  }

  // Many templates insist on one system message, first, and on turns that alternate.
  private List<Map<String, @Nullable Object>> arrange(
      List<Message> messages, ToolSyntax syntax, @Nullable String marker) {
    var runs = new ArrayList<List<Message>>();
    for (Message each : messages) {
      String lastRole = runs.isEmpty() ? "" : runs.getLast().getFirst().role();
      boolean leads = runs.isEmpty() || lastRole.equals("system");
      Message message =
          switch (each.role()) {
            case "system" ->
                takesSystem && leads && each.pictures().isEmpty() ? each : each.as("user", "", "");
            case "tool" ->
                writesCalls || syntax.hasToolRole()
                    ? each
                    : each.as("user", "<tool_response>\n", "\n</tool_response>");
            default -> thoughts.apart(each);
          };
      if (!lastRole.equals(message.role()) || lastRole.equals("tool")) runs.add(new ArrayList<>());
      runs.getLast().add(message);
    }
    List<Message> turns = runs.stream().map(Message::joined).toList();
    return (syntax == ToolSyntax.HARMONY ? callByCall(turns) : turns)
        .stream().map(message -> describe(message, syntax, marker)).toList();
  }

  // gpt-oss makes one call in a message, and takes a result to be that of the latest call.
  private static List<Message> callByCall(List<Message> turns) {
    var single = new ArrayList<Message>();
    for (int at = 0, end; at < turns.size(); at = end) {
      Message turn = turns.get(at);
      var results = new LinkedHashMap<String, Deque<Message>>();
      for (end = at + 1;
          !turn.calls().isEmpty() && end < turns.size() && turns.get(end).role().equals("tool");
          end++)
        results
            .computeIfAbsent(turns.get(end).callId(), _ -> new ArrayDeque<>(1))
            .add(turns.get(end));
      if (turn.calls().isEmpty()) single.add(turn);
      for (int i = 0; i < turn.calls().size(); i++) {
        Message.Call call = turn.calls().get(i);
        // Its template refuses a call that has both.
        String reasoning = i == 0 ? (turn.reasoning() + "\n" + turn.content()).strip() : "";
        single.add(new Message(turn.role(), "", reasoning, List.of(call), ""));
        Optional.ofNullable(results.get(call.id())).map(Deque::poll).ifPresent(single::add);
      }
      results.values().forEach(single::addAll);
    }
    return single;
  }

  private Map<String, @Nullable Object> describe(
      Message message, ToolSyntax syntax, @Nullable String marker) {
    Map<String, @Nullable Object> fields =
        Json.object(
            "role",
            message.role(),
            "content",
            message.pictures().isEmpty()
                ? content(message.content())
                : marker == null
                    ? parts(message.texts())
                    : content(marked(message.texts(), marker)));
    if (!message.reasoning().isEmpty())
      fields.putAll(
          Map.of("reasoning_content", message.reasoning(), "thinking", message.reasoning()));
    if (message.role().equals("tool")) fields.put("tool_call_id", shortId(message.callId()));
    if (message.calls().isEmpty()) return fields;
    if (!writesCalls || syntax == ToolSyntax.LLAMA && message.calls().size() > 1)
      fields.put("content", content(syntax.write(message.content(), message.calls())));
    else
      fields.put(
          "tool_calls",
          message.calls().stream()
              .map(
                  call ->
                      Json.object(
                          "type",
                          "function",
                          "function",
                          Json.object("name", call.name(), "arguments", call.shownArguments()),
                          "id",
                          shortId(call.id())))
              .toList());
    return fields;
  }

  private Object content(Object text) {
    return takesStrings ? text : parts(List.of(text));
  }

  /** Returns texts with a picture between each two, as transformers lists them. */
  private static List<?> parts(List<?> texts) {
    var parts = new ArrayList<Object>();
    for (int i = 0; i < texts.size(); i++) {
      if (i > 0) parts.add(Map.of("type", "image"));
      if (texts.size() == 1 || !texts.get(i).equals(""))
        parts.add(Json.object("type", "text", "text", texts.get(i)));
    }
    return parts;
  }

  private static Text marked(List<String> texts, String marker) {
    var all = new Text.Builder();
    for (int i = 0; i < texts.size(); i++)
      all.add(i > 0 ? marker : "").add(Text.foreign(texts.get(i)));
    return all.build();
  }

  // Mistral's templates take ids of nine letters and digits only.
  private static String shortId(String id) {
    return id.matches("[A-Za-z0-9]{9}") ? id : Digests.nameFor(id).substring(0, 9);
  }

  private boolean shows(List<?> messages, @Nullable List<?> tools) {
    var variables = new HashMap<>(given);
    variables.put("messages", messages);
    variables.put("tools", tools);
    try {
      return template
          .render(variables, LocalDateTime.now(ZoneId.systemDefault()))
          .toString()
          .contains(PROBE);
    } catch (AdderException refused) {
      return false;
    }
  }

  private static String toolLesson(ToolSyntax syntax, String tools) {
    String form =
        syntax == ToolSyntax.DEEPSEEK
            ? String.join(
                "",
                DeepSeekTokens.CALLS,
                DeepSeekTokens.CALL,
                "the tool's name",
                DeepSeekTokens.SEPARATOR,
                "{its arguments}",
                DeepSeekTokens.END_OF_CALL,
                DeepSeekTokens.END_OF_CALLS)
            : """
            <tool_call>
            {"name": "the tool's name", "arguments": {its arguments}}
            </tool_call>\
            """;
    return """
    You can call these tools:
    %s

    To call one, answer exactly in this form, and wait for the result:
    %s
    Once you have the result, answer the user in plain words.\
    """
        .formatted(tools, form);
  }
}
