# Every key of a file that policy-v1.yaml includes.
version: 1
secrets:
  ACME_KEY:
    from: file:acme.key
    as: API_KEY
    hosts: [api.example.test]
tasks:
  acme:
    extends: tenant
    users: [acme, 1001]
    secrets: [ACME_KEY]
    allow:
      - {host: acme.example.test, judge: true}
tests:
  - {request: "GET https://acme.example.test/", expect: allow, task: acme}
  - {request: "DELETE https://api.example.test/v1/files", expect: escalate, task: acme}
