import java.net.InetSocketAddress;
import java.util.Map;
import org.apache.hadoop.conf.Configuration;
import org.apache.iceberg.CatalogUtil;
import org.apache.iceberg.rest.RESTCatalogAdapter;
import org.apache.iceberg.rest.RESTCatalogServlet;
import org.eclipse.jetty.server.Server;
import org.eclipse.jetty.servlet.ServletContextHandler;
import org.eclipse.jetty.servlet.ServletHolder;

/** Serves the servlet of Iceberg's REST test server, but on loopback alone. Prints its port when ready. */
public class RestCatalog {
    public static void main(String[] arguments) throws Exception {
        var folder = System.getProperty("user.dir");
        var properties = Map.of("type", "jdbc", "uri", "jdbc:sqlite:" + folder + "/catalog.db", "clients", "1",
                "warehouse", "file://" + folder + "/warehouse", "jdbc.schema-version", "V1");
        var catalog = CatalogUtil.buildIcebergCatalog("tests", properties, new Configuration());
        var context = new ServletContextHandler(ServletContextHandler.NO_SESSIONS);
        context.addServlet(new ServletHolder(new RESTCatalogServlet(new RESTCatalogAdapter(catalog))), "/*");
        var server = new Server(new InetSocketAddress("127.0.0.1", 0));
        server.setHandler(context);
        server.start();
        System.out.println(server.getURI().getPort());
        server.join();
    }
}
