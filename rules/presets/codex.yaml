# Codex, with a key or your login, and a home for each project
version: 1
secrets:
  # With a key too, Codex asks chatgpt.com for the list of models.
  CODEX_API_KEY: {hosts: [api.openai.com, chatgpt.com], optional: true}
  CODEX_SAVED_KEY: # from `codex login --with-api-key`
    from: json:~/.codex/auth.json#/OPENAI_API_KEY
    hosts: [api.openai.com, chatgpt.com]
    optional: true
  CODEX_LOGIN:
    type: login
    from: json:~/.codex/auth.json#/tokens/access_token
    token_url: https://auth.openai.com/oauth/token
    hosts: [chatgpt.com]
    optional: true
tasks:
  default:
    secrets: [CODEX_API_KEY, CODEX_SAVED_KEY, CODEX_LOGIN]
    allow:
      # A GET would open a WebSocket, whose messages no rule could read. At keymoat's 426 Codex turns to POST.
      - host: api.openai.com:443
        methods: [GET, POST]
        paths: [/v1/responses, /v1/responses/compact]
        json: &no-fetching
          remove:
            # Only tools that the client runs are kept, so a new kind is out until it is listed.
            - at: /tools/*
              unless: &local {type: [function, custom, namespace, tool_search, local_shell, apply_patch, computer*]}
            # A namespace holds tools, and the input can bring more.
            - {at: /tools/*/tools/*, unless: &plain {type: [function, custom]}}
            - {at: /input/*/tools/*, unless: *local}
            - {at: /input/*/tools/*/tools/*, unless: *plain}
          refuse:
            - {at: /, where: {model: ["*-search-*", "*-deep-research*"]}} # these search unasked
            - at: /prompt/* # a stored prompt has tools of its own
            # The provider would fetch such an image or file.
            - {at: /input/**, where: {image_url: "*"}, unless: [{image_url: ["data:*", null]}, /input/*/tools/**]}
            - {at: /input/**, where: {file_url: "*"}, unless: [{file_url: null}, /input/*/tools/**]}
      # A login's token also opens the rest of your ChatGPT account.
      - host: chatgpt.com:443
        methods: [GET, POST]
        paths: [/backend-api/codex/responses, /backend-api/codex/responses/compact]
        json: *no-fetching
      - host: chatgpt.com:443
        methods: [GET]
        paths:
          - /backend-api/codex/models
          - /backend-api/wham/accounts/check
          - /backend-api/wham/rate-limit-reset-credits
          - /backend-api/wham/settings/user
          - /backend-api/wham/usage
      # No setting stops this call for news.
      - {host: "raw.githubusercontent.com:443", methods: [GET], paths: [/openai/codex/main/announcement_tip.toml]}
    files:
      home: {per_project: codex}
      seed:
        # No variable switches these off.
        .codex/config.toml: |
          sandbox_mode = "danger-full-access" # its own sandbox can't start inside keymoat's
          web_search = "disabled"
          check_for_update_on_startup = false
          analytics.enabled = false
          features.plugins = false
          features.apps = false
          # OpenAI as it is built in, but with no attempt at a WebSocket.
          model_provider = "openai-http"
          model_providers.openai-http = {name = "OpenAI", requires_openai_auth = true}
tests:
  - {request: "POST https://api.openai.com/v1/responses", expect: allow}
  - {request: "POST https://chatgpt.com/backend-api/codex/responses", expect: allow}
  - {request: "GET https://chatgpt.com/backend-api/codex/models", expect: allow}
  - {request: "GET https://chatgpt.com/backend-api/conversations", expect: deny}
  - {request: "POST https://chatgpt.com/backend-api/wham/tasks", expect: deny}
  - {request: "POST https://api.openai.com/v1/files", expect: deny}
  - request: POST https://api.openai.com/v1/responses
    body: '{"tools": [{"type": "function"}, {"type": "web_search"}, {"type": "mcp"}, {"type": "shell"}]}'
    expect: allow
    removed: 3
  - request: POST https://chatgpt.com/backend-api/codex/responses
    body: '{"input": [{"tools": [{"type": "web_search"}, {"type": "namespace", "tools": [{"type": "mcp"}]}]}]}'
    expect: allow
    removed: 2
