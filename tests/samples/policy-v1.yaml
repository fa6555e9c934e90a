# Every key of the policy format's version 1. Later versions of keymoat must still read this file.
version: 1
secrets:
  API_KEY:
    hosts: [api.example.test, "*.api.example.test"]
  GIT_TOKEN:
    from: env:HOST_GIT_TOKEN
    hosts: git.example.test:8443
    optional: true
  LOCAL_KEY:
    from: file:keys/local.txt
    hosts: [model.test]
    plaintext: true
tasks:
  default:
    secrets: [API_KEY, GIT_TOKEN]
    allow:
      - api.example.test
      - docs.example.test:8443
      - "*.cdn.example.test"
      - id: read-repos
        host: git.example.test
        ports: [443, 8443]
        methods: [GET, HEAD]
        paths: ["/repos/acme/**"]
        subdomains: true
        protocol: http
      - {host: db.example.test, ports: [5432], protocol: tcp}
      - {host: pinned.example.test, protocol: tls}
    deny:
      - old.api.example.test
      - {id: no-admin, host: api.example.test, paths: ["/admin/**"]}
    otherwise: deny
    env:
      pass: [EDITOR]
      set: {CI: "1"}
  local:
    secrets: [LOCAL_KEY]
    allow: ["model.test:11434", "[2001:db8::1]:443"]
    private: [127.0.0.0/8, "fd12::/16"]
upstream:
  ca: corp.pem
  dns: [192.0.2.53, "192.0.2.54:5353"]
  hosts:
    model.test: 127.0.0.1
    docs.example.test: [203.0.113.7, "2001:db8::7"]
  proxy: http://proxy.example.test:3128
  proxy_auth: env:PROXY_LOGIN
  resolve: proxy
dns:
  range: 100.96.0.0/16
tests:
  - {request: "GET https://git.example.test/repos/acme/app", expect: allow}
  - {request: "DELETE https://git.example.test/repos/acme/app", expect: deny}
  - {request: "GET https://api.example.test/admin/users", expect: deny}
  - {request: "POST http://model.test:11434/chat", expect: allow, task: local}
  - {request: "CONNECT tcp://db.example.test:5432", expect: allow}
  - {request: "CONNECT tls://pinned.example.test", expect: allow}
