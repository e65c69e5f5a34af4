package dev.adder.chat;

import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/**
 * What a model's name brings to each request that does not say otherwise.
 *
 * @param system a system message, or ""
 * @param messages the turns that every conversation starts with
 * @param options sampling, under Ollama's names
 */
public record Preset(String system, List<Message> messages, Map<?, ?> options) {
  public static final Preset NONE = new Preset("", List.of(), Map.of());

  public List<Message> applyTo(List<Message> sent) {
    int leading = (int) sent.stream().takeWhile(message -> message.role().equals("system")).count();
    return Stream.of(
            leading > 0 || system.isEmpty()
                ? sent.subList(0, leading)
                : List.of(Message.of("system", system)),
            messages,
            sent.subList(leading, sent.size()))
        .flatMap(List::stream)
        .toList();
  }
}
