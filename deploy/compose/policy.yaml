version: 1
ca: /mnt/ca/ca
judge:
  proxy: http://172.30.2.3:8081
  ca: /mnt/judge/mitmproxy-ca-cert.pem
  return: 172.30.2.2:8443
secrets:
  GITHUB_TOKEN: {from: "file:/run/secrets/github", hosts: [api.github.com]}
tasks:
  default:
    judge: true
    secrets: [GITHUB_TOKEN]
    allow:
      - {host: api.github.com, methods: [GET]}
tests:
  - {request: "GET https://api.github.com/user", expect: allow}
  - {request: "DELETE https://api.github.com/repos/acme/app", expect: deny}
