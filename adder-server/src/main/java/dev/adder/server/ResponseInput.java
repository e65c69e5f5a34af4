package dev.adder.server;

import dev.adder.chat.Message;
import dev.adder.io.Json;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** Reads the items of a request for a response, with those that it names from earlier ones. */
final class ResponseInput {
  private ResponseInput() {}

  static List<Fields> items(Work work, ResponseStore store) {
    Fields body = work.body;
    var items = new ArrayList<Fields>();
    if (!body.text("previous_response_id", "").isEmpty())
      store
          .conversation(work.apiKey, body.text("previous_response_id"))
          .orElseThrow(() -> forgotten(body, "previous_response_id", "previous_response_not_found"))
          .forEach(item -> items.add(Fields.of("previous_response_id", item)));
    if (body.get("input") instanceof String text)
      items.add(Fields.of("input", Map.of("role", "user", "content", text)));
    else
      for (Fields item : body.objects("input")) {
        boolean refers =
            item.text("type", item.has("role") || !item.has("id") ? "" : "item_reference")
                .equals("item_reference");
        items.add(
            !refers
                ? item
                : Fields.of(
                    item.path(),
                    store
                        .item(work.apiKey, item.text("id"))
                        .orElseThrow(() -> forgotten(item, "id", "item_not_found"))));
      }
    if (items.isEmpty()) throw body.wrong("input", "must be a string or hold at least one item");
    return items;
  }

  static List<Message> messages(Fields body, List<Fields> items) {
    var messages = new ArrayList<Message>();
    if (!body.text("instructions", "").isEmpty())
      messages.add(Message.of("system", body.text("instructions")));
    items.forEach(item -> messages.add(message(item)));
    return messages;
  }

  private static Message message(Fields item) {
    return switch (item.text("type", "message")) {
      case "message" -> Content.of(Requests.role(item), item, "content");
      case "reasoning" ->
          new Message(
              "assistant",
              "",
              item.content(item.has("content") ? "content" : "summary"),
              List.of(),
              "");
      case "function_call" -> call(item, Requests.arguments(item));
      case "custom_tool_call" -> call(item, Json.write(Map.of("input", item.text("input"))));
      case "function_call_output", "custom_tool_call_output" ->
          Content.result(item.text("call_id"), item, "output");
      default -> throw item.unsupportedValue("type");
    };
  }

  private static Message call(Fields item, String arguments) {
    return new Message(
        "assistant",
        "",
        "",
        List.of(new Message.Call(item.text("call_id"), ResponseTools.shownName(item), arguments)),
        "");
  }

  private static Refusal forgotten(Fields holder, String key, String code) {
    return new Refusal(
        400,
        code,
        holder.at(key),
        holder.at(key)
            + " is not found. Only the latest responses are kept, until the server stops; send the"
            + " whole conversation.");
  }
}
