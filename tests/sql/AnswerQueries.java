// Answers queries with a local Spark. A line of input is a time zone, a tab and a query. A line of output is JSON:
// {"types": [...], "rows": [[...]], "texts": [[...]]}, where `texts` holds each value cast to STRING, or {"error": ...}.
// Values are taken from Spark's internal rows, since Python's types cannot hold every date or interval.

import com.fasterxml.jackson.core.json.JsonWriteFeature;
import com.fasterxml.jackson.databind.json.JsonMapper;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.*;
import org.apache.spark.SparkThrowable;
import org.apache.spark.sql.SparkSession;
import org.apache.spark.sql.catalyst.InternalRow;
import org.apache.spark.sql.catalyst.expressions.Cast;
import org.apache.spark.sql.catalyst.expressions.Literal;
import org.apache.spark.sql.catalyst.util.ArrayData;
import org.apache.spark.sql.catalyst.util.MapData;
import org.apache.spark.sql.types.*;
import org.apache.spark.unsafe.types.CalendarInterval;
import org.apache.spark.unsafe.types.UTF8String;
import scala.Option;

public class AnswerQueries {
    static final long MICROS_PER_DAY = 86_400_000_000L;
    static final int LONGEST_ANSWER = 20_000;
    static final String TOO_LARGE = "TOO_LARGE";

    // The same form as `plain` in parka_answers.py gives to Arrow's values.
    static Object plain(Object value, DataType type) {
        if (value == null) return null;
        if (type instanceof YearMonthIntervalType) return List.of(value, 0);
        if (type instanceof DayTimeIntervalType) return List.of(0, value);
        if (value instanceof CalendarInterval span)
            return List.of(span.months, span.days * MICROS_PER_DAY + span.microseconds);
        if (value instanceof Float number) return number.doubleValue();
        if (value instanceof Decimal number) return number.toJavaBigDecimal().toPlainString();
        if (value instanceof UTF8String) return value.toString();
        if (value instanceof byte[] bytes) return HexFormat.of().formatHex(bytes);

        List<Object> parts = new ArrayList<>();
        if (type instanceof ArrayType array) {
            for (Object each : ((ArrayData) value).toObjectArray(array.elementType()))
                parts.add(plain(each, array.elementType()));
        } else if (type instanceof MapType map) {
            Object[] keys = ((MapData) value).keyArray().toObjectArray(map.keyType());
            Object[] items = ((MapData) value).valueArray().toObjectArray(map.valueType());
            for (int i = 0; i < keys.length; i++)
                parts.add(Arrays.asList(plain(keys[i], map.keyType()), plain(items[i], map.valueType())));
        } else if (type instanceof StructType struct) {
            for (StructField field : struct.fields())
                parts.add(plain(((InternalRow) value).get(parts.size(), field.dataType()), field.dataType()));
        } else {
            return value;
        }
        return parts;
    }

    static List<Object> texts(InternalRow row, StructType schema, String zone) {
        List<Object> texts = new ArrayList<>();
        for (StructField field : schema.fields()) {
            Literal value = new Literal(row.get(texts.size(), field.dataType()), field.dataType());
            Object text = new Cast(value, DataTypes.StringType, Option.apply(zone)).eval(null);
            texts.add(plain(text, DataTypes.StringType));
        }
        return texts;
    }

    static Map<String, Object> answer(SparkSession spark, String zone, String query) {
        spark.conf().set("spark.sql.session.timeZone", zone);
        var result = spark.sql(query);
        StructType schema = result.schema();
        List<Object> types = new ArrayList<>(), rows = new ArrayList<>(), texts = new ArrayList<>();
        for (StructField field : schema.fields()) types.add(field.dataType().catalogString());
        for (InternalRow row : result.queryExecution().executedPlan().executeCollect()) {
            rows.add(plain(row, schema));
            texts.add(texts(row, schema, zone));
        }
        return Map.of("types", types, "rows", rows, "texts", texts);
    }

    // The class of the first cause, which unlike a message is the same in every run.
    static String nameOf(Throwable error) {
        while (error.getCause() != null) error = error.getCause();
        if (error instanceof OutOfMemoryError) return TOO_LARGE;
        String name = error instanceof SparkThrowable known ? known.getErrorClass() : null;
        return name == null || name.startsWith("_LEGACY") ? error.getClass().getSimpleName() : name;
    }

    public static void main(String[] arguments) throws Exception {
        JsonMapper json = JsonMapper.builder()
                              .enable(JsonWriteFeature.ESCAPE_NON_ASCII)
                              .disable(JsonWriteFeature.WRITE_NAN_AS_STRINGS)
                              .build();
        // Spark's own printing must not get among the answers.
        var output = System.out;
        System.setOut(System.err);
        SparkSession spark = SparkSession.builder().getOrCreate();
        spark.sparkContext().setLogLevel("OFF");
        SparkSession.setActiveSession(spark);

        var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line; (line = input.readLine()) != null;) {
            String[] request = line.split("\t", 2);
            String reply;
            try {
                reply = json.writeValueAsString(answer(spark, request[0], request[1]));
                if (reply.length() > LONGEST_ANSWER) reply = json.writeValueAsString(Map.of("error", TOO_LARGE));
            } catch (Throwable error) {
                String message = String.valueOf(error.getMessage()).lines().findFirst().orElse("");
                reply = json.writeValueAsString(Map.of("error", nameOf(error), "message", message));
            }
            output.println(reply);
        }
        spark.stop();
    }
}
