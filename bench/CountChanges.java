import io.debezium.embedded.Connect;
import io.debezium.engine.DebeziumEngine;
import java.io.FileReader;
import java.util.Properties;

/** Runs a Debezium connector with no sink, and prints the seconds from its first change to the given number. */
public class CountChanges {
    static long seen, started;

    public static void main(String[] arguments) throws Exception {
        var settings = new Properties();
        settings.load(new FileReader(arguments[0]));
        long wanted = Long.parseLong(arguments[1]);

        DebeziumEngine.create(Connect.class)
            .using(settings)
            .using((success, message, error) -> {
                if (error != null) error.printStackTrace();
                System.exit(1);
            })
            .notifying((events, committer) -> {
                if (seen == 0) started = System.nanoTime();
                seen += events.size();
                if (seen < wanted) return;
                System.out.println((System.nanoTime() - started) / 1e9);
                Runtime.getRuntime().halt(0);
            })
            .build()
            .run();
    }
}
