package dev.adder;

import dev.adder.chat.Action;
import java.util.function.Function;

/**
 * A function that a model may call. Only Adder implements this interface, and later releases add
 * methods to it.
 */
public interface Tool {
  /**
   * Makes a tool that Adder can run.
   *
   * @param name up to 128 letters, digits and {@code _.:-} signs
   * @param parameters a record whose components are the tool's parameters
   * @param action what a call does; a result that is no string goes to the model as JSON
   */
  static <T extends Record> Tool of(
      String name, String description, Class<T> parameters, Function<? super T, ?> action) {
    return Action.typed(name, description, parameters, action);
  }

  /**
   * Describes a tool that the caller runs. Arguments are held to the schema where Adder can enforce
   * all of it.
   *
   * @param schema a JSON Schema of the object of arguments
   */
  static Tool declared(String name, String description, String schema) {
    return Action.declared(name, description, schema);
  }

  /** Returns the name that calls give. */
  String name();

  /** Runs a tool made by {@link #of} on a call's arguments, and returns its result as text. */
  String call(String arguments);
}
