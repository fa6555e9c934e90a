// Usage: grpc.js HOST METHOD. Sends the lines of standard input; prints each reply, then the status.
const readline = require("node:readline");
const grpc = require("@grpc/grpc-js");
const service = require("./echo_service");

const [host, method] = process.argv.slice(2);
const client = new (grpc.makeClientConstructor(service, "Echo"))(host, grpc.credentials.createSsl());
const metadata = grpc.Metadata.fromHttp2Headers({authorization: `Bearer ${process.env.KEY}`});
const lines = readline.createInterface({input: process.stdin});
const show = value => console.log(JSON.stringify(value));

function follow(call) {
    call.on("data", show);
    call.on("error", () => {}); // the status has the same to say
    call.on("status", ({code, metadata}) => show({code: grpc.status[code], note: metadata.get("x-note")[0]}));
    return call;
}

if (service[method].requestStream) {
    const call = follow(client[method](metadata));
    lines.on("line", line => call.write(line)).on("close", () => call.end());
} else if (service[method].responseStream) {
    lines.once("line", line => follow(client[method](line, metadata)));
} else {
    const showReply = (error, reply) => error || show(reply);
    lines.once("line", line => follow(client[method](line, metadata, showReply)));
}
