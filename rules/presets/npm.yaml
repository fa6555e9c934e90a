# Installs from the registry that your npm uses
version: 1
tasks:
  default:
    allow:
      - {host: "<HOST>", registry: {type: npm, path: "<PATH>"}}
    env:
      set:
        npm_config_registry: "<URL>"
        npm_config_update_notifier: "false"
tests:
  - {request: "GET <URL>left-pad", expect: allow}
  - {request: "GET <URL>left-pad/-/left-pad-1.3.0.tgz", expect: allow}
  - {request: "PUT <URL>left-pad", expect: deny}
