package dev.adder.template;

import dev.adder.text.Text;

/** A parsed statement, ready to run. */
interface Statement {
  /** What the enclosing loop should do next. */
  enum Flow {
    NEXT,
    BREAK,
    CONTINUE
  }

  Flow run(Scope scope, Text.Builder out);

  /** Runs the statement and returns its output. */
  default Text capture(Scope scope) {
    var out = new Text.Builder();
    run(scope, out);
    return out.build();
  }
}
