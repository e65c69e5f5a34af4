package dev.adder.spark;

import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Predicate;
import java.util.stream.Stream;
import org.apache.spark.sql.catalyst.expressions.Alias;
import org.apache.spark.sql.catalyst.expressions.Attribute;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.If;
import org.apache.spark.sql.catalyst.expressions.Literal;
import org.apache.spark.sql.catalyst.expressions.MonotonicallyIncreasingID;
import org.apache.spark.sql.catalyst.expressions.NamedExpression;
import org.apache.spark.sql.catalyst.expressions.NamedLambdaVariable;
import org.apache.spark.sql.catalyst.expressions.RDG;
import org.apache.spark.sql.catalyst.expressions.aggregate.AggregateExpression;
import org.apache.spark.sql.catalyst.plans.logical.Aggregate;
import org.apache.spark.sql.catalyst.plans.logical.Command;
import org.apache.spark.sql.catalyst.plans.logical.LogicalPlan;
import org.apache.spark.sql.catalyst.plans.logical.Project;
import org.apache.spark.sql.catalyst.rules.Rule;
import scala.Option;
import scala.PartialFunction;

/**
 * Moves each call into a step of its own, before the optimiser could copy it and compute it twice.
 */
final class LiftCalls extends Rule<LogicalPlan> {
  @Override
  public LogicalPlan apply(LogicalPlan plan) {
    return plan.resolveOperatorsUp(PartialFunction.fromFunction(LiftCalls::lift));
  }

  private static LogicalPlan lift(LogicalPlan plan) {
    if (plan instanceof Asking || !plan.resolved()) return plan;
    Optional<Call> found =
        Seqs.list(plan.expressions()).stream().flatMap(LiftCalls::calls).findFirst();
    if (found.isEmpty()) return plan;
    Call call = found.get();
    if (plan instanceof Aggregate aggregate && !feeds(call, aggregate)) return above(aggregate);
    if (plan.children().size() != 1
        || plan instanceof Command
        || call.exists(part -> part instanceof NamedLambdaVariable)) throw call.misplaced();
    LogicalPlan child = plan.children().head();
    Optional<Expression> draw =
        Seqs.list(plan.expressions()).stream()
            .filter(each -> each.exists(call::isSameAs))
            .flatMap(LiftCalls::draws)
            .findFirst();
    if (draw.isPresent() && !(plan instanceof Aggregate))
      return withOutputOf(plan, lift(drawnFirst(plan, draw.get())));
    Optional<Expression> guard = Guards.of(call, Seqs.list(plan.expressions()));
    // A null text is not asked, and an argument that is not needed must not fail.
    List<Alias> arguments =
        Seqs.list(call.children()).stream()
            .map(
                argument ->
                    guard
                        .<Expression>map(
                            needed ->
                                new If(needed, argument, Literal.create(null, argument.dataType())))
                        .orElse(argument))
            .map(argument -> named(argument, "argument"))
            .toList();
    var asked =
        (Call) call.withNewChildren(Seqs.of(arguments.stream().map(Alias::toAttribute).toList()));
    Attribute result = named(call, call.prettyName()).toAttribute();
    var asking =
        new Asking(asked, result, new Project(Seqs.join(child.output(), arguments), child));
    LogicalPlan lifted =
        lift(
            plan.mapExpressions(each -> replace(each, call::isSameAs, result))
                .withNewChildren(Seqs.of(List.of(asking))));
    return withOutputOf(plan, lifted);
  }

  /** Lists the random numbers in an expression. A guard can use one only if it is drawn once. */
  private static Stream<Expression> draws(Expression expression) {
    return expression instanceof RDG || expression instanceof MonotonicallyIncreasingID
        ? Stream.of(expression)
        : expression instanceof Call
            ? Stream.empty()
            : Seqs.list(expression.children()).stream().flatMap(LiftCalls::draws);
  }

  private static LogicalPlan drawnFirst(LogicalPlan plan, Expression draw) {
    Alias drawn = named(draw, "draw");
    LogicalPlan child = plan.children().head();
    return plan.mapExpressions(each -> replace(each, draw::equals, drawn.toAttribute()))
        .withNewChildren(
            Seqs.of(List.of(new Project(Seqs.join(child.output(), List.of(drawn)), child))));
  }

  private static LogicalPlan withOutputOf(LogicalPlan plan, LogicalPlan lifted) {
    return lifted.output().size() == plan.output().size()
        ? lifted
        : new Project(Seqs.of(Seqs.list(plan.output())), lifted);
  }

  /** Lists the calls in an expression, inner ones first. */
  private static Stream<Call> calls(Expression expression) {
    Stream<Call> inner = Seqs.list(expression.children()).stream().flatMap(LiftCalls::calls);
    return expression instanceof Call call ? Stream.concat(inner, Stream.of(call)) : inner;
  }

  private static Expression replace(
      Expression expression, Predicate<Expression> isOld, Attribute result) {
    return isOld.test(expression)
        ? result
        : expression.mapChildren(part -> replace(part, isOld, result));
  }

  private static boolean feeds(Call call, Aggregate aggregate) {
    return Seqs.list(aggregate.groupingExpressions()).stream()
            .anyMatch(key -> key.exists(call::equals))
        || Seqs.list(aggregate.expressions()).stream()
            .anyMatch(
                each ->
                    each.exists(
                        part -> part instanceof AggregateExpression && part.exists(call::equals)));
  }

  /** Splits off a projection for the calls that take whole groups. */
  private static LogicalPlan above(Aggregate aggregate) {
    var computed = new ArrayList<NamedExpression>();
    List<NamedExpression> shown =
        Seqs.list(aggregate.aggregateExpressions()).stream()
            .map(
                column -> {
                  if (((Expression) column).exists(part -> part instanceof Call))
                    return (NamedExpression) split((Expression) column, aggregate, computed);
                  computed.add(column);
                  return column.toAttribute();
                })
            .toList();
    LogicalPlan below =
        new Aggregate(
            aggregate.groupingExpressions(),
            Seqs.of(computed),
            aggregate.child(),
            aggregate.hint());
    return lift(new Project(Seqs.of(shown), lift(below)));
  }

  private static Expression split(
      Expression expression, Aggregate aggregate, List<NamedExpression> computed) {
    if (expression.foldable()) return expression;
    if (expression instanceof AggregateExpression
        || expression instanceof Attribute
        || Seqs.list(aggregate.groupingExpressions()).stream()
            .anyMatch(expression::semanticEquals)) {
      // The same part must stay the same, or a call that is written twice would run twice.
      for (NamedExpression earlier : computed)
        if (earlier instanceof Alias alias && alias.child().semanticEquals(expression))
          return alias.toAttribute();
      computed.add(named(expression, "argument"));
      return computed.getLast().toAttribute();
    }
    return expression.mapChildren(part -> split(part, aggregate, computed));
  }

  private static Alias named(Expression expression, String name) {
    return new Alias(
        expression,
        "_" + name,
        NamedExpression.newExprId(),
        Seqs.of(List.of()),
        Option.empty(),
        Seqs.of(List.of()));
  }
}
