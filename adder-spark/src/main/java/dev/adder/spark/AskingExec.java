package dev.adder.spark;

import java.util.List;
import java.util.Objects;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.rdd.RDD;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.expressions.AttributeSet;
import org.apache.spark.sql.catalyst.expressions.SortOrder;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.plans.physical.Partitioning;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.execution.SparkStrategy;
import org.apache.spark.sql.types.StructType;
import org.jspecify.annotations.Nullable;
import scala.collection.immutable.IndexedSeq;
import scala.collection.immutable.Seq;
import scala.reflect.ClassTag;

/** Runs an {@link Asking}. */
@SuppressWarnings("serial") // Spark's expressions are serialisable without saying so.
final class AskingExec extends SparkPlan {
  static final class Strategy extends SparkStrategy {
    @Override
    public Seq<SparkPlan> apply(LogicalPlan plan) {
      return Seqs.of(
          plan instanceof Asking asking
              ? List.of(new AskingExec(asking.call, asking.result, planLater(asking.child)))
              : List.of());
    }
  }

  private final Call call;
  private final Attribute result;
  private final SparkPlan child;

  private AskingExec(Call call, Attribute result, SparkPlan child) {
    this.call = call;
    this.result = result;
    this.child = child;
  }

  @Override
  public RDD<InternalRow> doExecute() {
    // The closure must not hold the whole plan.
    Call sent = call;
    Seq<Attribute> input = child.output();
    StructType schema = schema();
    String timeZone = conf().sessionLocalTimeZone();
    return new JavaRDD<>(child.execute(), ClassTag.<InternalRow>apply(InternalRow.class))
        .mapPartitions(rows -> new Answers(rows, sent, input, schema, timeZone), true)
        .rdd();
  }

  @Override
  public AttributeSet producedAttributes() {
    return result.references();
  }

  @Override
  public Seq<Attribute> output() {
    return Seqs.join(child.output(), List.of(result));
  }

  @Override
  public Partitioning outputPartitioning() {
    return child.outputPartitioning();
  }

  @Override
  public Seq<SortOrder> outputOrdering() {
    return child.outputOrdering();
  }

  @Override
  public Seq<SparkPlan> children() {
    return Seqs.of(List.of(child));
  }

  @Override
  public SparkPlan withNewChildrenInternal(IndexedSeq<SparkPlan> children) {
    return new AskingExec(call, result, children.head());
  }

  @Override
  public SparkPlan makeCopy(Object[] parts) {
    return new AskingExec((Call) parts[0], (Attribute) parts[1], (SparkPlan) parts[2]);
  }

  @Override
  public SparkPlan clone() {
    return new AskingExec(call, result, child.clone());
  }

  @Override
  public Object productElement(int index) {
    return List.of(call, result, child).get(index);
  }

  @Override
  public int productArity() {
    return 3;
  }

  @Override
  public boolean canEqual(Object other) {
    return other instanceof AskingExec;
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof AskingExec that
        && call.equals(that.call)
        && result.equals(that.result)
        && child.equals(that.child);
  }

  @Override
  public int hashCode() {
    return Objects.hash(call, result, child);
  }
}
