# helm install keymoat deploy/helm/keymoat -n keymoat -f deploy/helm/example-values.yaml
image:
  repository: keymoat

policy: |
  version: 1
  ca: ca
  secrets:
    API_KEY: {from: "file:keys/api", hosts: [api.example.test]}
  tasks:
    default:
      secrets: [API_KEY]
      allow: [api.example.test]
  tests:
    - {request: "GET https://api.example.test/", expect: allow}

keys:
  api: {secret: api-keys, key: production}

agents:
  agents: {tasks: [default]}

job:
  enabled: false
  namespace: sandboxes
  policy: |
    version: 1
    secrets:
      API_KEY: {from: "file:keys/api", hosts: [api.example.test]}
    tasks:
      default:
        secrets: [API_KEY]
        allow: [api.example.test]
        caps: {wall: 10m}
  keys:
    api: {secret: api-keys, key: production}
  command: [sh, -c, 'echo "my key: $API_KEY"; curl -fsS -H "x-api-key: $API_KEY" https://api.example.test/']
