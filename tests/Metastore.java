import java.net.InetAddress;
import java.net.ServerSocket;
import org.apache.hadoop.hive.conf.HiveConf;
import org.apache.hadoop.hive.metastore.HiveMetaStore;
import org.apache.hadoop.hive.metastore.TUGIBasedProcessor;
import org.apache.hadoop.hive.thrift.TUGIContainingTransport;
import org.apache.thrift.server.TThreadPoolServer;
import org.apache.thrift.transport.TServerSocket;

/** Serves Hive's own metastore handler as Hive's launcher does, but on loopback alone. Prints its port when ready. */
public class Metastore {
    public static void main(String[] arguments) throws Exception {
        var conf = new HiveConf(HiveMetaStore.HMSHandler.class);
        var handler = HiveMetaStore.newRetryingHMSHandler(new HiveMetaStore.HMSHandler("tests", conf, false), conf);
        var socket = new ServerSocket(0, 50, InetAddress.getByName("127.0.0.1"));
        var settings = new TThreadPoolServer.Args(new TServerSocket(socket))
                .transportFactory(new TUGIContainingTransport.Factory())
                .processor(new TUGIBasedProcessor<>(handler));
        System.out.println(socket.getLocalPort());
        new TThreadPoolServer(settings).serve();
    }
}
