// A gRPC service whose messages are bare text, so that an empty one has no bytes at all.
const method = (name, streams) => ({
    path: `/test.Echo/${name}`,
    requestStream: streams,
    responseStream: streams,
    requestSerialize: Buffer.from,
    responseSerialize: Buffer.from,
    requestDeserialize: String,
    responseDeserialize: String,
});

module.exports = {
    shout: method("Shout", false),
    empty: method("Empty", false),
    refuse: method("Refuse", false),
    failLate: {...method("FailLate", false), responseStream: true},
    chat: method("Chat", true),
};
