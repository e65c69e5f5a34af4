package dev.adder.chat;

import dev.adder.AdderException;
import dev.adder.Status;
import dev.adder.Tool;
import dev.adder.grammar.JsonRules;
import dev.adder.io.Json;
import dev.adder.typed.RecordSchema;
import dev.adder.typed.RecordValues;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.function.UnaryOperator;
import org.jspecify.annotations.Nullable;

/** A tool of the public API: how the model sees it, and what runs it, if anything does. */
public record Action(Tools.Tool described, @Nullable UnaryOperator<String> body) implements Tool {
  public static <T extends Record> Tool typed(
      String name, String description, Class<T> parameters, Function<? super T, ?> action) {
    return new Action(
        new Tools.Tool(name, description, RecordSchema.of(parameters), true),
        arguments -> {
          Object result = action.apply(RecordValues.read(arguments, parameters));
          return result instanceof CharSequence text ? text.toString() : RecordValues.write(result);
        });
  }

  public static Tool declared(String name, String description, String schema) {
    if (!(Json.parse(schema, "The schema of the tool " + name, Status.INVALID_ARGUMENT)
        instanceof Map<?, ?> parameters))
      throw Status.INVALID_ARGUMENT.error(
          "The schema of the tool %s is no JSON object. Correct it.", name);
    return new Action(
        new Tools.Tool(name, description, parameters, isEnforceable(parameters)), null);
  }

  static List<Action> all(List<Tool> tools) {
    var names = new HashSet<String>();
    var actions = new ArrayList<Action>();
    for (Tool tool : tools) {
      if (!(tool instanceof Action action))
        throw Status.INVALID_ARGUMENT.error(
            "A tool is not Adder's own. Make it with Tool.of or Tool.declared.");
      if (!names.add(tool.name()))
        throw Status.INVALID_ARGUMENT.error("Two tools are named %s. Rename one.", tool.name());
      actions.add(action);
    }
    return List.copyOf(actions);
  }

  static Tools offer(List<Action> actions, boolean required) {
    return new Tools(actions.stream().map(Action::described).toList(), required, "", true);
  }

  @Override
  public String name() {
    return described.name();
  }

  @Override
  public String call(String arguments) {
    return requireBody().apply(arguments);
  }

  UnaryOperator<String> requireBody() {
    if (body == null)
      throw Status.INVALID_ARGUMENT.error(
          "The tool %s is only declared, so Adder cannot run it. Make it with Tool.of.", name());
    return body;
  }

  private static boolean isEnforceable(Map<?, ?> schema) {
    try {
      JsonRules.of(schema);
      return true;
    } catch (AdderException e) {
      if (e.status() != Status.UNSUPPORTED) throw e;
      return false;
    }
  }
}
