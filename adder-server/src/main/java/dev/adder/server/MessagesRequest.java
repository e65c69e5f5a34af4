package dev.adder.server;

import dev.adder.chat.ChatRequest;
import dev.adder.chat.Message;
import dev.adder.chat.Tools;
import dev.adder.io.Json;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;

/** Reads a conversation in Anthropic's protocol. */
final class MessagesRequest {
  // Some clients start with this line, which differs each time and would leave nothing cached.
  private static final Pattern BILLING = Pattern.compile("^x-anthropic-billing-header:.*\\R*");

  private MessagesRequest() {}

  static ChatRequest read(Work work) {
    Fields body = work.body;
    body.refuse("mcp_servers", "container");
    var messages = new ArrayList<Message>();
    String system = BILLING.matcher(body.content("system")).replaceFirst("");
    if (!system.isEmpty()) messages.add(Message.of("system", system));
    if (body.objects("messages").isEmpty())
      throw body.wrong("messages", "must hold at least one message");
    for (Fields message : body.objects("messages")) {
      String role = Requests.role(message);
      if (message.parts("content").isEmpty()) messages.add(Message.of(role, ""));
      for (Fields block : message.parts("content")) {
        if (block.get("citations") instanceof Map<?, ?> wish
            && Boolean.TRUE.equals(wish.get("enabled")))
          work.remarks.tell("A request asks for citations, which Adder does not give.");
        messages.add(message(role, block));
      }
    }
    return new ChatRequest(
        messages,
        tools(body, work.remarks),
        Requests.schema(
            body,
            body.has("output_format")
                ? body.object("output_format")
                : body.object("output_config").object("format")),
        Requests.variables(body),
        Requests.thinkingBudget(body),
        Requests.continues(body, messages, Requests.isStartOfAnswer(messages.getLast())));
  }

  // Neighbouring messages of one role are joined when they are rendered.
  private static Message message(String role, Fields block) {
    return switch (block.text("type")) {
      case "thinking", "redacted_thinking" ->
          new Message("assistant", "", block.text("thinking", ""), List.of(), "");
      case "tool_use" ->
          new Message(
              "assistant",
              "",
              "",
              List.of(
                  new Message.Call(
                      block.text("id"),
                      block.text("name"),
                      Json.write(block.object("input").values()))),
              "");
      case "tool_result" ->
          Content.result(block.text("tool_use_id"), block, "content")
              .as("tool", block.flag("is_error", false) ? "Error: " : "", "");
      default -> Content.part(role, block);
    };
  }

  private static Tools tools(Fields body, Remarks remarks) {
    var tools = new ArrayList<Tools.Tool>();
    for (Fields tool : body.objects("tools")) {
      String type = tool.text("type", "custom");
      if (type.equals("custom")) tools.add(Requests.tool(tool, "input_schema"));
      else ClientTools.of(type, tool).ifPresentOrElse(tools::add, () -> remarks.onHostedTool(type));
    }
    Fields choice = body.object("tool_choice");
    boolean parallel = !choice.flag("disable_parallel_tool_use", false);
    String mode = choice.text("type", "auto");
    return mode.equals("tool")
        ? new Tools(tools, true, choice.text("name"), parallel)
        : Requests.tools(tools, choice, "type", mode, parallel);
  }
}
