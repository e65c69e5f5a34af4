package dev.adder.spark;

import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.spark.sql.catalyst.expressions.And;
import org.apache.spark.sql.catalyst.expressions.CaseWhen;
import org.apache.spark.sql.catalyst.expressions.Coalesce;
import org.apache.spark.sql.catalyst.expressions.EqualNullSafe;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.If;
import org.apache.spark.sql.catalyst.expressions.IsNull;
import org.apache.spark.sql.catalyst.expressions.Literal;
import org.apache.spark.sql.catalyst.expressions.NamedLambdaVariable;
import org.apache.spark.sql.catalyst.expressions.Not;
import org.apache.spark.sql.catalyst.expressions.Or;
import org.apache.spark.sql.catalyst.expressions.aggregate.AggregateExpression;

/** Works out for which rows a call's value is used, from the conditions that it stands under. */
final class Guards {
  private Guards() {}

  /** Returns a condition that holds for at least those rows, or nothing if that may be all. */
  static Optional<Expression> of(Call call, List<Expression> expressions) {
    var paths = new ArrayList<List<Expression>>();
    expressions.forEach(each -> find(call, each, List.of(), paths));
    // A later condition may rely on an earlier one, as a division does on a test for zero.
    List<Optional<Expression>> each =
        paths.stream()
            .map(path -> path.stream().takeWhile(Guards::isKnownBefore).reduce(And::new))
            .toList();
    return each.stream().anyMatch(Optional::isEmpty)
        ? Optional.empty()
        : each.stream().flatMap(Optional::stream).distinct().reduce(Or::new);
  }

  private static void find(
      Call call, Expression expression, List<Expression> path, List<List<Expression>> paths) {
    if (call.isSameAs(expression)) {
      paths.add(path);
      return;
    }
    List<Expression> children = Seqs.list(expression.children());
    for (int i = 0; i < children.size(); i++) {
      // Conditions around an aggregate are of groups, and its arguments are of rows.
      Stream<Expression> outer =
          expression instanceof AggregateExpression ? Stream.empty() : path.stream();
      find(
          call,
          children.get(i),
          Stream.concat(outer, conditions(expression, children, i)).toList(),
          paths);
    }
  }

  private static Stream<Expression> conditions(
      Expression parent, List<Expression> children, int index) {
    Stream<Expression> earlier = children.stream().limit(index);
    return switch (parent) {
      // Conditions and their values take turns, and the value for no condition is last.
      case CaseWhen _, If _ ->
          IntStream.iterate(0, at -> at < index, at -> at + 2)
              .mapToObj(
                  at ->
                      at == index - 1
                          ? is(true, children.get(at))
                          : new Not(is(true, children.get(at))));
      case Coalesce _ -> earlier.map(IsNull::new);

      case And _ -> earlier.map(left -> new Not(is(false, left)));
      case Or _ -> earlier.map(left -> new Not(is(true, left)));
      case AggregateExpression _ when index == 0 ->
          children.stream().skip(1).map(filter -> is(true, filter));
      default -> Stream.empty();
    };
  }

  private static Expression is(boolean value, Expression condition) {
    return new EqualNullSafe(condition, value ? Literal.TrueLiteral() : Literal.FalseLiteral());
  }

  private static boolean isKnownBefore(Expression condition) {
    return condition.deterministic()
        && !condition.exists(
            part ->
                part instanceof Call
                    || part instanceof AggregateExpression
                    || part instanceof NamedLambdaVariable);
  }
}
