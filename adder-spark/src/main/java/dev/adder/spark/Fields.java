package dev.adder.spark;

import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import com.fasterxml.jackson.databind.node.ObjectNode;
import dev.adder.Status;
import java.util.Map;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.JsonToStructs;
import org.apache.spark.sql.catalyst.expressions.Literal;
import org.apache.spark.sql.types.ArrayType;
import org.apache.spark.sql.types.BooleanType;
import org.apache.spark.sql.types.ByteType;
import org.apache.spark.sql.types.DataType;
import org.apache.spark.sql.types.DataTypes;
import org.apache.spark.sql.types.DateType;
import org.apache.spark.sql.types.DecimalType;
import org.apache.spark.sql.types.DoubleType;
import org.apache.spark.sql.types.FloatType;
import org.apache.spark.sql.types.IntegerType;
import org.apache.spark.sql.types.LongType;
import org.apache.spark.sql.types.MapType;
import org.apache.spark.sql.types.ShortType;
import org.apache.spark.sql.types.StringType;
import org.apache.spark.sql.types.StructField;
import org.apache.spark.sql.types.StructType;
import org.apache.spark.sql.types.TimestampType;
import org.apache.spark.unsafe.types.UTF8String;
import scala.Option;
import scala.jdk.javaapi.CollectionConverters;

/** A struct for a model to fill: its JSON Schema, and the reader of the JSON. */
final class Fields {
  private final String schema;
  private final JsonToStructs reader;

  Fields(StructType type, String timeZone) {
    schema = schemaOf(type).toString();
    var options =
        scala.collection.immutable.Map.from(
            CollectionConverters.asScala(Map.of("mode", "FAILFAST")));
    reader =
        new JsonToStructs(
            type, options, new Literal(null, DataTypes.StringType), Option.apply(timeZone), false);
  }

  String schema() {
    return schema;
  }

  synchronized Object read(String json) {
    try {
      return ((InternalRow) reader.nullSafeEval(UTF8String.fromString(json))).copy();
    } catch (Exception e) {
      // Scala throws checked exceptions without declaring them.
      throw Status.INVALID_ARGUMENT
          .error(
              "The answer %s does not fit the fields' types. Widen them, or describe them in a"
                  + " COMMENT.",
              json)
          .because(e);
    }
  }

  static ObjectNode schemaOf(DataType type) {
    return switch (type) {
      case StringType _ -> typed("string");
      case BooleanType _ -> typed("boolean");
      case ByteType _ ->
          typed("integer").put("minimum", Byte.MIN_VALUE).put("maximum", Byte.MAX_VALUE);
      case ShortType _ ->
          typed("integer").put("minimum", Short.MIN_VALUE).put("maximum", Short.MAX_VALUE);
      case IntegerType _ -> typed("integer").put("format", "int32");
      case LongType _ -> typed("integer").put("format", "int64");
      case FloatType _, DoubleType _, DecimalType _ -> typed("number");
      case DateType _ -> typed("string").put("format", "date");
      case TimestampType _ -> typed("string").put("format", "date-time");
      case ArrayType array -> typed("array").set("items", schemaOf(array.elementType()));
      case MapType map when map.keyType() instanceof StringType ->
          typed("object").set("additionalProperties", schemaOf(map.valueType()));
      case StructType struct -> object(struct);
      default ->
          throw Status.UNSUPPORTED.error(
              "A model cannot fill a %s. Use strings, numbers, booleans, dates and timestamps, or"
                  + " arrays, structs and maps by string of them.",
              type.sql());
    };
  }

  private static ObjectNode object(StructType struct) {
    ObjectNode object = typed("object");
    for (StructField field : struct.fields()) {
      ObjectNode value = schemaOf(field.dataType());
      if (field.nullable()) {
        ObjectNode either = JsonNodeFactory.instance.objectNode();
        either.putArray("anyOf").add(value).add(typed("null"));
        value = either;
      }
      if (field.getComment().isDefined()) value.put("description", field.getComment().get());
      object.withObjectProperty("properties").set(field.name(), value);
      object.withArrayProperty("required").add(field.name());
    }
    return object.put("additionalProperties", false);
  }

  private static ObjectNode typed(String type) {
    return JsonNodeFactory.instance.objectNode().put("type", type);
  }
}
