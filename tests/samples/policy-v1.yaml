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
  TENANT_KEY:
    from: dotenv:tenants.env#ACME
    as: SERVICE_KEY
    hosts: [service.test]
    headers: [X-Token]
    query: [key]
    foreign: allow
    scrub: false
  FORGE_TOKEN:
    from: exec:gh auth token
    timeout: 1m
    refresh: 30m
    hosts: [forge.test]
    git: true
  CLOUD: {type: aws, hosts: ["*.cloud.test"]}
  CRM:
    type: oauth2
    token_url: https://auth.crm.test/token
    client_id: app
    client_auth: body
    scope: [read, write]
    from: env:CRM_SECRET
    refresh_token: file:keys/crm-refresh.txt
    hosts: [crm.test]
  AGENT:
    type: login
    from: json:~/.agent/auth.json#/tokens/access
    also: [/tokens/refresh]
    hosts: [agent.test]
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
      - host: llm.example.test
        json:
          remove: [{at: "/tools/*", where: {type: "*"}, unless: {type: [custom, function]}}]
          refuse: [{at: /mcp_servers}, {at: "/**/url", unless: ["/metadata/**"]}]
      - {host: code.example.test, git: {push: ["refs/heads/agent/*"]}, rate: 60/m}
      - {host: mirror.example.test, git: {}, rate: 5/10s}
      - {host: npm.example.test, registry: {type: npm, min_age: 2d, deny: [left-pad], allow: ["@acme/*", left-*]}}
      - {host: index.example.test, registry: {type: pypi, path: /pypi/simple, files: [wheels.example.test]}}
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
    use: [huggingface]
    users: [alice, 1000]
    secrets: [LOCAL_KEY]
    allow: ["model.test:11434", "[2001:db8::1]:443"]
    private: [127.0.0.0/8, "fd12::/16"]
  agent:
    allow: [api.example.test]
    files:
      read: [~/.nvm]
      write: [../out]
      hide: [secrets/]
      home: ~/.agent-home
    caps:
      wall: 10m
      cpu_time: 5m
      cpus: 1.5
      memory: 2G
      processes: 256
      disk: 1G
      requests: 5000
      upload: 100M
      log: 64M
      best_effort: true
    monitor:
      denied_requests: {over: 20, within: 10s, action: kill}
      denied_commands: {over: 3, action: freeze}
      denied_syscalls: {over: 10}
      failed_commands: {over: 50, within: 1m, action: alert}
      tripwire: {action: kill}
      cpu: {over: 0.9, within: 5m}
      memory: {over: 1.5G}
      processes: {over: 200}
      disk: {over: 512M}
      upload: {over: 10M, within: 1m}
    isolation: namespaces
    commands: [sh, /bin/ls]
    tools:
      call:
        secrets: [API_KEY]
      run_tests:
        allow: []
        caps: {wall: 90s}
        commands:
          - make
          - {id: quiet-ls, run: ls, args: [{regex: "-[la]+"}, {under: .}, "..."]}
          - {run: {under: build}, args: [], escalate: false}
  tenant:
    template: true
    allow: [api.example.test]
    escalate:
      - {id: deletions, host: api.example.test, methods: [DELETE]}
    approval_timeout: 2m
  watched:
    extends: tenant
    files: {home: {per_project: watched}, seed: {.agent/config.toml: "updates = false"}}
    otherwise: escalate
    judge: true
    allow:
      - {host: db.example.test, ports: [5432], protocol: tcp, judge: false}
    commands: [ls, {run: ls, args: [-R, "..."], escalate: true}]
include: ["tenants/*.yaml"]
ca: ca-dir
judge:
  proxy: http://127.0.0.1:8081
  auth: env:JUDGE_TOKEN
  ca: corp.pem
  return: 192.0.2.7:443
  trusted: false
  timeout: 40s
notify: {url: "https://hooks.example.test/keymoat", plaintext: false}
audit: {sign: audit.key, redact: ['xox[bp]-\S+'], rotate: 100M, keep: all, sync: false}
admins: [alice, 0]
revoked: [5f2c9a1e7b3d4c60]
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
  - {request: "POST http://model.test:11434/chat", expect: allow, task: local, body: "{}", removed: 0}
  - {request: "CONNECT tcp://db.example.test:5432", expect: allow}
  - {request: "CONNECT tls://pinned.example.test", expect: allow}
  - {request: "GET https://api.example.test/", expect: deny, task: agent, tool: run_tests}
  - {command: [ls, -l, .], expect: allow, task: agent, tool: run_tests}
  - {command: [sh], expect: deny, task: agent, tool: run_tests}
  - {request: "GET https://unnamed.example.test/", expect: escalate, task: watched}
  - {command: [ls, -R], expect: escalate, task: watched}
