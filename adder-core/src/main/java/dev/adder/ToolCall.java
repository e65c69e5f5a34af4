package dev.adder;

/**
 * A model's call of a tool.
 *
 * @param id what ties a result to this call
 * @param name the tool's name
 * @param arguments a JSON object
 */
public record ToolCall(String id, String name, String arguments) {}
