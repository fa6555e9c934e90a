// verdaccio on the loopback, with no other registry behind it. Only users may read or publish.
const {runServer} = require("verdaccio");
const {announce} = require("./setting");

runServer({
    self_path: process.cwd() + "/verdaccio.yaml",
    storage: "storage",
    auth: {htpasswd: {file: "htpasswd"}},
    uplinks: {},
    packages: {"**": {access: "$authenticated", publish: "$authenticated"}},
    web: {enable: false},
    log: {type: "stderr", format: "json", level: "error"},
}).then(server => server.listen(4873, "127.0.0.1", announce));
