import com.fasterxml.jackson.databind.ObjectMapper;
import io.debezium.engine.DebeziumEngine;
import io.debezium.engine.format.Json;
import io.debezium.engine.format.KeyValueHeaderChangeEventFormat;
import java.io.FileReader;
import java.util.Properties;

/** Runs a Debezium connector with the given settings, and prints each message as a line of JSON. */
public class PrintChanges {
    public static void main(String[] arguments) throws Exception {
        var settings = new Properties();
        settings.load(new FileReader(arguments[0]));
        var json = new ObjectMapper();

        DebeziumEngine.create(KeyValueHeaderChangeEventFormat.of(Json.class, Json.class, Json.class))
            .using(settings)
            .using((success, message, error) -> {
                if (error != null) error.printStackTrace();
                System.exit(success ? 0 : 1);
            })
            .notifying(event -> {
                var line = json.createObjectNode();
                line.put("topic", event.destination()).put("key", event.key()).put("value", event.value());
                var headers = line.putObject("headers");
                event.headers().forEach(header -> headers.put(header.getKey(), String.valueOf(header.getValue())));
                System.out.println(line);
            })
            .build()
            .run();
    }
}
