# An agent whose only way out is keymoat, with a judge behind it that sees only fakes. For Docker 28 or later.
#
#     agent ─► keymoat ─► judge ─► keymoat ─► api.github.com
#
#     install -d -m 700 keys && gh auth token >keys/github && chmod 644 keys/github
#     docker compose build && docker compose run --rm agent
name: keymoat

x-confined: &confined
  image: keymoat:0.1.0
  pull_policy: never
  user: "65532:65532"
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

services:
  # Makes the CA, once, and gives the new volumes to the other services' user.
  setup:
    <<: *confined
    build: {context: ../.., dockerfile: deploy/Containerfile}
    user: "0:0"
    cap_add: [CHOWN]
    network_mode: none
    volumes: ["ca:/mnt/ca", "judge:/mnt/judge", "agent:/mnt/agent"]
    entrypoint: [sh, -ec]
    command:
      - |
        [ ! -e /mnt/judge/keymoat-ca.pem ] || exit 0
        keymoat ca init /mnt/ca/ca
        cp /mnt/ca/ca/ca.pem /mnt/judge/keymoat-ca.pem
        chown -R 65532:65532 /mnt/ca /mnt/judge /mnt/agent

  # It has no way out but keymoat's return address. A judge that asks a model needs `outside` as well.
  judge:
    <<: *confined
    image: mitmproxy/mitmproxy
    pull_policy: missing
    depends_on:
      setup: {condition: service_completed_successfully}
    networks:
      judging: {ipv4_address: 172.30.2.3}
    volumes: ["judge:/mnt/judge", "./judge.py:/mnt/judge.py:ro"]
    entrypoint: [mitmdump]
    command:
      - --listen-host=172.30.2.3
      - --listen-port=8081
      - --mode=upstream:http://172.30.2.2:8443
      - --set=confdir=/mnt/judge
      - --set=ssl_verify_upstream_trusted_ca=/mnt/judge/keymoat-ca.pem
      - --set=connection_strategy=lazy
      - --scripts=/mnt/judge.py
    healthcheck:
      test:
        - CMD
        - python3
        - -c
        - |
          import socket
          open("/mnt/judge/mitmproxy-ca-cert.pem")
          socket.create_connection(("172.30.2.3", 8081))
      start_period: 60s
      start_interval: 1s
    restart: unless-stopped

  keymoat:
    <<: *confined
    depends_on:
      judge: {condition: service_healthy}
    networks:
      agents: {ipv4_address: 172.30.1.2}
      judging: {ipv4_address: 172.30.2.2}
      outside: {}
    volumes: ["./policy.yaml:/etc/keymoat/policy.yaml:ro", "ca:/mnt/ca:ro", "judge:/mnt/judge:ro"]
    secrets: [github]
    tmpfs: [/tmp]
    environment: {XDG_STATE_HOME: /tmp}
    ulimits: {memlock: 268435456, nofile: 65536}
    command:
      - serve
      - --socket=/tmp/control.sock
      - --listen=172.30.1.2:3128
      - --metrics=127.0.0.1:9464
      - --audit=/dev/stdout
    healthcheck:
      test: [CMD, curl, --fail, --silent, "http://127.0.0.1:9464/healthz"]
      start_period: 60s
      start_interval: 1s
    stop_grace_period: 35s
    restart: unless-stopped

  # A new token for each start of the agent, which thus never sees the CA's key.
  token:
    <<: *confined
    depends_on:
      keymoat: {condition: service_healthy}
    network_mode: none
    volumes: ["./policy.yaml:/etc/keymoat/policy.yaml:ro", "ca:/mnt/ca:ro", "judge:/mnt/judge:ro", "agent:/mnt/agent"]
    entrypoint: [sh, -ec]
    command:
      - |
        rm -f /mnt/agent/*
        keymoat token --ttl 8h --proxy 172.30.1.2:3128 --ca-file /mnt/agent/ca.pem >/mnt/agent/variables

  # Put your own image and command here. The image needs a shell, but no keymoat.
  agent:
    <<: *confined
    depends_on:
      token: {condition: service_completed_successfully}
    networks: [agents]
    volumes: ["agent:/mnt/agent:ro"]
    entrypoint:
      - sh
      - -ec
      - while IFS= read -r line; do export "$$line"; done </mnt/agent/variables; exec "$$@"
      - sh
    command:
      - sh
      - -c
      - |
        echo "my key: $$GITHUB_TOKEN"
        curl -sS -H "Authorization: Bearer $$GITHUB_TOKEN" https://api.github.com/user
        curl -sS -H "Authorization: Bearer $$GITHUB_TOKEN" https://api.github.com/user/emails

# `internal` alone leaves the host's own ports in reach, at the bridge's address. `isolated` gives it none.
networks:
  agents:
    internal: true
    enable_ipv6: false
    driver_opts: {com.docker.network.bridge.gateway_mode_ipv4: isolated}
    ipam:
      config: [{subnet: 172.30.1.0/24, ip_range: 172.30.1.128/25}]
  judging:
    internal: true
    enable_ipv6: false
    driver_opts: {com.docker.network.bridge.gateway_mode_ipv4: isolated}
    ipam:
      config: [{subnet: 172.30.2.0/24, ip_range: 172.30.2.128/25}]
  outside: {}

volumes: {ca: {}, judge: {}, agent: {}}

secrets:
  github: {file: keys/github}
