import java.net.Authenticator;
import java.net.InetSocketAddress;
import java.net.PasswordAuthentication;
import java.net.Proxy;
import java.net.URI;

/** Usage: ViaProxy URL... Fetches each through $HTTPS_PROXY, giving the token only when it is asked for. */
public class ViaProxy {
    public static void main(String[] urls) throws Exception {
        var address = URI.create(System.getenv("HTTPS_PROXY"));
        var proxy = new Proxy(Proxy.Type.HTTP, new InetSocketAddress(address.getHost(), address.getPort()));
        Authenticator.setDefault(new Authenticator() {
            protected PasswordAuthentication getPasswordAuthentication() {
                return new PasswordAuthentication("keymoat", System.getenv("KEYMOAT_TOKEN").toCharArray());
            }
        });
        for (var url : urls) {
            System.out.write(URI.create(url).toURL().openConnection(proxy).getInputStream().readAllBytes());
        }
        System.out.flush();
    }
}
