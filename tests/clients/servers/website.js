// A page, an API and a WebSocket that speaks first and then shouts each message back.
const fs = require("node:fs");
const http2 = require("node:http2");
const {text} = require("node:stream/consumers");
const {WebSocketServer} = require("ws");
const {address, pem, announce, record} = require("./setting");

let finishLoading;
const finished = new Promise(resolve => (finishLoading = resolve));
const routes = {
    "/": () => fs.readFileSync(`${__dirname}/page.html`),
    "/shout": body => body.toUpperCase(),
    // A browser's load event waits for this image, and so for the page's script.
    "/held-image": () => finished,
    "/finished": () => finishLoading(""),
};

const server = http2.createSecureServer({key: pem, cert: pem, allowHTTP1: true});
server.on("request", async (request, response) => {
    const body = await text(request);
    record({kind: "request", target: request.url, authorization: request.headers.authorization, body});
    response.writeHead(request.url in routes ? 200 : 404, {"content-type": "text/html"});
    response.end(await routes[request.url]?.(body));
});

new WebSocketServer({server, perMessageDeflate: true}).on("connection", (socket, request) => {
    record({kind: "handshake", authorization: request.headers.authorization});
    socket.send("welcome");
    socket.on("message", message => {
        record({kind: "message", body: String(message)});
        socket.send(String(message).toUpperCase());
    });
});
server.listen(443, address, announce);
