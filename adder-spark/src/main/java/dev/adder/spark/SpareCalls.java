package dev.adder.spark;

import java.util.List;
import org.apache.spark.sql.catalyst.expressions.And;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.plans.logical.Filter;
import org.apache.spark.sql.catalyst.plans.logical.LocalLimit;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.plans.logical.Project;
import org.apache.spark.sql.catalyst.rules.Rule;
import scala.PartialFunction;

/** Asks the model for no row that a filter or a limit drops, and no column that is not used. */
final class SpareCalls extends Rule<LogicalPlan> {
  @Override
  public LogicalPlan apply(LogicalPlan plan) {
    return plan.transformDown(PartialFunction.fromFunction(SpareCalls::spare));
  }

  private static LogicalPlan spare(LogicalPlan plan) {
    if (plan instanceof LocalLimit limit) return limit.mapChildren(child -> limited(child, limit));
    if (plan.children().size() != 1 || !(plan.children().head() instanceof Asking asking))
      return plan;
    Attribute result = asking.result;
    return switch (plan) {
      case Project project when !project.references().contains(result) ->
          new Project(project.projectList(), asking.child);
      case Filter filter when filter.condition().deterministic() -> {
        List<Expression> terms = Seqs.list(filter.splitConjunctivePredicates(filter.condition()));
        List<Expression> late =
            terms.stream().filter(term -> term.references().contains(result)).toList();
        List<Expression> early = terms.stream().filter(term -> !late.contains(term)).toList();
        yield early.isEmpty()
            ? plan
            : filtered(late, new Asking(asking.call, asking.result, filtered(early, asking.child)));
      }
      default -> plan;
    };
  }

  private static LogicalPlan filtered(List<Expression> terms, LogicalPlan plan) {
    return terms.stream()
        .reduce(And::new)
        .<LogicalPlan>map(all -> new Filter(all, plan))
        .orElse(plan);
  }

  private static LogicalPlan limited(LogicalPlan plan, LocalLimit limit) {
    if (plan instanceof Project) return plan.mapChildren(child -> limited(child, limit));
    if (!(plan instanceof Asking)
        || plan.maxRowsPerPartition()
            .exists(most -> (Long) most <= (Integer) limit.limitExpr().eval(null))) return plan;
    return plan.mapChildren(child -> new LocalLimit(limit.limitExpr(), child));
  }
}
