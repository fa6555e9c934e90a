# Installs from the index that your pip uses
# Files on another host are allowed as the index links to them.
version: 1
tasks:
  default:
    allow:
      - {host: "<HOST>", registry: {type: pypi, path: "<PATH>"}}
    env:
      set:
        PIP_INDEX_URL: "<URL>"
        PIP_TRUSTED_HOST: "<PLAINTEXT_HOST>" # pip passes over any other index on plain HTTP
        PIP_DISABLE_PIP_VERSION_CHECK: "1"
        UV_DEFAULT_INDEX: "<URL>"
tests:
  - {request: "GET <URL>requests/", expect: allow}
  - {request: "POST <URL>", expect: deny}
