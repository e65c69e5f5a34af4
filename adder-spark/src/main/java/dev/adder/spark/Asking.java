package dev.adder.spark;

import java.util.List;
import java.util.Objects;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.expressions.AttributeSet;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.jspecify.annotations.Nullable;
import scala.Option;
import scala.collection.immutable.IndexedSeq;
import scala.collection.immutable.Seq;

/** The step of a plan that adds one call's column to its child's rows. */
final class Asking extends LogicalPlan {
  final Call call;
  final Attribute result;
  final LogicalPlan child;

  Asking(Call call, Attribute result, LogicalPlan child) {
    this.call = call;
    this.result = result;
    this.child = child;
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
  public Option<Object> maxRows() {
    return child.maxRows();
  }

  @Override
  public Option<Object> maxRowsPerPartition() {
    return child.maxRowsPerPartition();
  }

  @Override
  public Seq<LogicalPlan> children() {
    return Seqs.of(List.of(child));
  }

  @Override
  public LogicalPlan withNewChildrenInternal(IndexedSeq<LogicalPlan> children) {
    return new Asking(call, result, children.head());
  }

  @Override
  public LogicalPlan makeCopy(Object[] parts) {
    return new Asking((Call) parts[0], (Attribute) parts[1], (LogicalPlan) parts[2]);
  }

  @Override
  public LogicalPlan clone() {
    return new Asking(call, result, child.clone());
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
    return other instanceof Asking;
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof Asking that
        && call.equals(that.call)
        && result.equals(that.result)
        && child.equals(that.child);
  }

  @Override
  public int hashCode() {
    return Objects.hash(call, result, child);
  }
}
