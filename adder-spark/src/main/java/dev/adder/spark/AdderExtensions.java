package dev.adder.spark;

import org.apache.spark.sql.SparkSessionExtensions;
import org.apache.spark.sql.SparkSessionExtensionsProvider;
import org.apache.spark.sql.catalyst.FunctionIdentifier;
import org.apache.spark.sql.catalyst.expressions.ExpressionInfo;
import scala.Tuple3;
import scala.runtime.BoxedUnit;

/**
 * Adds the functions to a session. Name it in {@code spark.sql.extensions} if Spark does not find
 * it.
 */
public final class AdderExtensions implements SparkSessionExtensionsProvider {
  /** Spark calls this. */
  public AdderExtensions() {}

  @Override
  public BoxedUnit apply(SparkSessionExtensions extensions) {
    for (Job.Kind kind : Job.Kind.values()) {
      var info =
          new ExpressionInfo(
              AdderExtensions.class.getName(),
              null,
              kind.function(),
              kind.usage(),
              "",
              "",
              "",
              "",
              "",
              "",
              "java_udf");
      extensions.injectFunction(
          new Tuple3<>(
              new FunctionIdentifier(kind.function()),
              info,
              arguments -> Call.of(kind, Seqs.list(arguments))));
    }
    extensions.injectPostHocResolutionRule(_ -> new LiftCalls());
    extensions.injectOptimizerRule(_ -> new SpareCalls());
    extensions.injectPlannerStrategy(_ -> new AskingExec.Strategy());
    return BoxedUnit.UNIT;
  }
}
