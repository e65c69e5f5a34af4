package dev.adder.spark;

import dev.adder.AdderException;
import dev.adder.Status;
import java.io.Serializable;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.stream.Stream;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.Cast;
import org.apache.spark.sql.catalyst.expressions.Expression;
import org.apache.spark.sql.catalyst.expressions.GetStructField;
import org.apache.spark.sql.catalyst.expressions.Literal;
import org.apache.spark.sql.catalyst.expressions.XxHash64;
import org.apache.spark.sql.catalyst.expressions.codegen.CodegenContext;
import org.apache.spark.sql.catalyst.expressions.codegen.ExprCode;
import org.apache.spark.sql.catalyst.util.MapData;
import org.apache.spark.sql.types.BinaryType;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.IntegerType;
import org.apache.spark.sql.types.LongType;
import org.apache.spark.sql.types.MapType;
import org.apache.spark.sql.types.NullType;
import org.apache.spark.sql.types.StructType;
import org.jspecify.annotations.Nullable;
import scala.Option;
import scala.collection.immutable.IndexedSeq;
import scala.collection.immutable.Seq;

/**
 * One of the functions, in a query. Only an {@link Asking} computes it, since it works on many
 * rows.
 */
@SuppressWarnings("serial") // Spark's expressions are serialisable without saying so.
final class Call extends Expression implements Serializable {
  private final Job job;
  private final Expression text;
  private final Expression seed;

  // A reranker's query, or a prompt's picture.
  private final Expression query;

  private Call(Job job, Expression text, Expression seed, Expression query) {
    this.query = query;
    this.job = job;
    this.text = text;
    this.seed = seed;
  }

  static Call of(Job.Kind kind, List<Expression> arguments) {
    int required = kind == Job.Kind.EXTRACT || kind == Job.Kind.RERANK ? 3 : 2;
    if (arguments.size() < required
        || arguments.size()
            > required + (kind == Job.Kind.GENERATE || kind == Job.Kind.EXTRACT ? 2 : 1))
      throw Status.INVALID_ARGUMENT.error(
          "The number of arguments is wrong. Write %s.", kind.usage());
    DataType type =
        switch (kind) {
          case GENERATE, TRANSCRIBE -> DataTypes.StringType;
          case EMBED -> DataTypes.createArrayType(DataTypes.FloatType, false);
          case RERANK -> DataTypes.DoubleType;
          case EXTRACT ->
              StructType.fromDDL(constant(arguments.get(2), "list of fields").toString());
        };
    Fields.schemaOf(type);
    Options options =
        Options.checked(arguments.size() > required ? entries(arguments.get(required)) : Map.of());
    Expression input = arguments.get(kind == Job.Kind.RERANK ? 2 : 1);
    boolean sees =
        (kind == Job.Kind.GENERATE || kind == Job.Kind.EXTRACT)
            && input.dataType() instanceof StructType struct
            && Stream.of(struct.fields()).anyMatch(field -> field.dataType() instanceof BinaryType);
    if (sees
        && (((StructType) input.dataType()).size() != 2
            || !(field(input, 1).dataType() instanceof BinaryType)))
      throw Status.INVALID_ARGUMENT.error(
          "A prompt with a picture is written struct(text, picture), in that order.");
    Expression text =
        kind == Job.Kind.TRANSCRIBE ? asBytes(input) : asText(sees ? field(input, 0) : input);
    Expression seed = arguments.size() > required + 1 ? arguments.getLast() : sees ? input : text;
    if (!(seed.dataType() instanceof LongType || seed.dataType() instanceof IntegerType))
      seed = new XxHash64(Seqs.of(List.of(seed)));
    return new Call(
        new Job(kind, constant(arguments.getFirst(), "model").toString(), options, type, sees),
        text,
        new Cast(seed, DataTypes.LongType, Option.empty()),
        asText(
            sees
                ? field(input, 1)
                : kind == Job.Kind.RERANK
                    ? arguments.get(1)
                    : Literal.create("", DataTypes.StringType)));
  }

  private static Expression field(Expression struct, int index) {
    return new GetStructField(struct, index, Option.empty());
  }

  private static Expression asText(Expression argument) {
    return new Cast(argument, DataTypes.StringType, Option.empty());
  }

  private static Expression asBytes(Expression argument) {
    if (!(argument.dataType() instanceof BinaryType || argument.dataType() instanceof NullType))
      throw Status.INVALID_ARGUMENT.error(
          "The recordings are not binary. Read the files with the binaryFile format, and give its"
              + " content column.");
    return new Cast(argument, DataTypes.BinaryType, Option.empty());
  }

  private static Object constant(Expression argument, String name) {
    Object value = argument.foldable() ? argument.eval(null) : null;
    if (value == null)
      throw Status.INVALID_ARGUMENT.error(
          "The %s must be the same for all rows. Give a constant, such as lit('...').", name);
    return value;
  }

  private static Map<String, String> entries(Expression argument) {
    if (!(argument.dataType() instanceof MapType type))
      throw Status.INVALID_ARGUMENT.error(
          "The options are no map. Write them as in map('max_tokens', '50').");
    var map = (MapData) constant(argument, "map of options");
    var entries = new HashMap<String, String>();
    for (int i = 0; i < map.numElements(); i++)
      if (!map.valueArray().isNullAt(i))
        entries.put(
            map.keyArray().get(i, type.keyType()).toString(),
            map.valueArray().get(i, type.valueType()).toString());
    return entries;
  }

  boolean isSameAs(Expression other) {
    return other instanceof Call && (other.equals(this) || other.semanticEquals(this));
  }

  Job job() {
    return job;
  }

  @Override
  public DataType dataType() {
    return new StructType()
        .add("value", job.type() instanceof StructType struct ? struct.asNullable() : job.type())
        .add("error", DataTypes.StringType);
  }

  @Override
  public boolean nullable() {
    return false;
  }

  @Override
  public String prettyName() {
    return job.kind().function();
  }

  @Override
  public String sql() {
    return prettyName() + "(" + text.sql() + ")";
  }

  @Override
  public Object eval(InternalRow row) {
    throw misplaced();
  }

  @Override
  public ExprCode doGenCode(CodegenContext context, ExprCode code) {
    throw misplaced();
  }

  AdderException misplaced() {
    return Status.UNSUPPORTED.error(
        "%s cannot run in a join's condition, a lambda or a command. Select it as a column first.",
        prettyName());
  }

  @Override
  public Seq<Expression> children() {
    return Seqs.of(List.of(text, seed, query));
  }

  @Override
  public Expression withNewChildrenInternal(IndexedSeq<Expression> children) {
    return new Call(job, children.apply(0), children.apply(1), children.apply(2));
  }

  @Override
  public Expression makeCopy(Object[] parts) {
    return new Call(
        (Job) parts[0], (Expression) parts[1], (Expression) parts[2], (Expression) parts[3]);
  }

  @Override
  public Object productElement(int index) {
    return List.of(job, text, seed, query).get(index);
  }

  @Override
  public int productArity() {
    return 4;
  }

  @Override
  public boolean canEqual(Object other) {
    return other instanceof Call;
  }

  @Override
  public boolean equals(@Nullable Object other) {
    return other instanceof Call that
        && job.equals(that.job)
        && text.equals(that.text)
        && seed.equals(that.seed)
        && query.equals(that.query);
  }

  @Override
  public int hashCode() {
    return Objects.hash(job, text, seed, query);
  }
}
