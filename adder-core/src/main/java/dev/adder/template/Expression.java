package dev.adder.template;

/** A parsed expression, ready to run. */
interface Expression {
  Object evaluate(Scope scope);
}
