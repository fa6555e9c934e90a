// What the Node servers share. Each is started with its address and a file with its key and certificate.
const fs = require("node:fs");

const [address, leaf] = process.argv.slice(2);
const pem = fs.readFileSync(leaf);

module.exports = {
    address,
    pem,
    announce: () => console.log("listening"),
    // Synchronous, so that the record is there before the client has its answer.
    record: fields => fs.appendFileSync("node.jsonl", JSON.stringify(fields) + "\n"),
};
