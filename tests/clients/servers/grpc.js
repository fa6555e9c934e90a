// Serves programs/echo_service.js with grpc-js.
const grpc = require("@grpc/grpc-js");
const service = require("../programs/echo_service");
const {address, pem, announce, record} = require("./setting");

const note = (call, message) => record({message, authorization: call.metadata.get("authorization")[0]});
const noting = handler => (call, reply) => {
    note(call, call.request);
    handler(call, reply);
};
const trailers = grpc.Metadata.fromHttp2Headers({"x-note": "from the trailers"});
const notFound = {code: grpc.status.NOT_FOUND, details: "no such thing", metadata: trailers};

const server = new grpc.Server();
server.addService(service, {
    shout: noting((call, reply) => reply(null, call.request.toUpperCase(), trailers)),
    empty: noting((call, reply) => reply(null, "", trailers)),
    refuse: noting((call, reply) => reply(notFound)),
    failLate: noting(call => call.write("so far so good", () => call.emit("error", notFound))),
    chat: call => {
        call.on("data", message => {
            note(call, message);
            call.write(message.toUpperCase());
        });
        call.on("end", () => call.end(trailers));
    },
});
const credentials = grpc.ServerCredentials.createSsl(null, [{private_key: pem, cert_chain: pem}]);
server.bindAsync(`${address}:443`, credentials, error => {
    if (error)
        throw error;
    announce();
});
