// Usage: ws.js URL. Sends the lines of standard input; prints each message, then the closing code.
const readline = require("node:readline");
const WebSocket = require("ws");

const socket = new WebSocket(process.argv[2], {headers: {authorization: `Bearer ${process.env.KEY}`}});
socket.on("message", message => console.log(String(message)));
socket.on("close", code => console.log(`closed with ${code}, ${socket.extensions}`));
socket.on("open", () => readline.createInterface({input: process.stdin})
    .on("line", line => socket.send(line))
    .on("close", () => socket.close(1000)));
