# GitHub, read only: REST, git fetch, archives and releases
# GraphQL is left out, since one POST both reads and writes.
version: 1
secrets:
  GITHUB_TOKEN: &token {hosts: [api.github.com, github.com, raw.githubusercontent.com], git: true, optional: true}
  GH_TOKEN: *token
tasks:
  default:
    secrets: [GITHUB_TOKEN, GH_TOKEN]
    allow:
      - {host: "api.github.com:443", methods: [GET, HEAD]}
      # Its paths leave pushes to a rule of your own.
      - {host: "github.com:443", paths: [/*/*/info/refs, /*/*/git-upload-pack], git: {}}
      - host: github.com:443
        methods: [GET, HEAD]
        paths: [/*/*/archive/**, /*/*/raw/**, /*/*/releases/download/**, /*/*/releases/latest/download/*]
      # Downloads are sent on to these.
      - {host: "raw.githubusercontent.com:443", methods: [GET, HEAD]}
      - {host: "codeload.github.com:443", methods: [GET, HEAD]}
      - {host: "release-assets.githubusercontent.com:443", methods: [GET, HEAD]}
      - {host: "objects.githubusercontent.com:443", methods: [GET, HEAD]}
tests:
  - {request: "GET https://api.github.com/repos/acme/app/issues", expect: allow}
  - {request: "POST https://github.com/acme/app.git/git-upload-pack", expect: allow}
  - {request: "GET https://github.com/acme/app/releases/download/v1/app.tar.gz", expect: allow}
  - {request: "POST https://api.github.com/gists", expect: deny}
  - {request: "POST https://api.github.com/graphql", expect: deny}
  - {request: "POST https://github.com/acme/app.git/git-receive-pack", expect: deny}
  - {request: "POST https://uploads.github.com/repos/acme/app/releases/1/assets", expect: deny}
