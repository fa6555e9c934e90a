import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpRequest.BodyPublishers;
import java.net.http.HttpResponse.BodyHandlers;

/** Usage: Copy FROM TO. Downloads one URL and uploads the body to the other. */
public class Copy {
    private static HttpRequest.Builder to(String url) {
        var credential = "Bearer " + System.getenv("KEY");
        return HttpRequest.newBuilder(URI.create(url)).header("authorization", credential);
    }

    public static void main(String[] urls) throws Exception {
        var client = HttpClient.newHttpClient();
        var download = client.send(to(urls[0]).build(), BodyHandlers.ofByteArray());
        var body = BodyPublishers.ofByteArray(download.body());
        var upload = client.send(to(urls[1]).PUT(body).build(), BodyHandlers.discarding());
        System.out.println(download.statusCode() + " " + upload.statusCode() + " " + upload.version());
    }
}
