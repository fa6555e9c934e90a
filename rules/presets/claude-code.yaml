# Claude Code, with a key or your login, and a home for each project
version: 1
secrets:
  ANTHROPIC_API_KEY: {hosts: [api.anthropic.com], optional: true}
  CLAUDE_CODE_OAUTH_TOKEN: {hosts: [api.anthropic.com], optional: true} # from `claude setup-token`
  CLAUDE_CODE_LOGIN:
    type: login
    from: json:~/.claude/.credentials.json#/claudeAiOauth/accessToken
    token_url: https://platform.claude.com/v1/oauth/token
    hosts: [api.anthropic.com]
    optional: true
tasks:
  default:
    secrets: [ANTHROPIC_API_KEY, CLAUDE_CODE_OAUTH_TOKEN, CLAUDE_CODE_LOGIN]
    allow:
      - host: api.anthropic.com:443
        methods: [POST]
        paths: [/v1/messages, /v1/messages/count_tokens]
        json:
          remove:
            # Only tools that the client runs are kept, so a new kind is out until it is listed.
            - at: /tools/*
              where: {type: "*"}
              unless: &local {type: [custom, null, bash_*, text_editor_*, computer_*, memory_*, tool_search_tool_*]}
          refuse:
            - at: /mcp_servers/*
            # A message can bring a tool too. What the model passed to a tool is only data.
            - {at: /messages/**/tool/definition, where: {type: "*"}, unless: [*local, /messages/*/content/*/input/**]}
            # The provider would fetch such an image or document.
            - {at: /**/source, where: {type: url}, unless: /messages/*/content/*/input/**}
      # Your plan, and what your organisation has set.
      - host: api.anthropic.com:443
        methods: [GET]
        paths: [/api/oauth/profile, /api/oauth/usage, /api/claude_code/settings, /api/claude_code/policy_limits]
    env:
      set:
        CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1" # telemetry, error reports and updates
        CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL: "1"
        ENABLE_CLAUDEAI_MCP_SERVERS: "false" # your account's connectors, which act past the proxy
    files:
      home: {per_project: claude-code}
      seed:
        .claude.json: '{"hasCompletedOnboarding": true}' # or it asks for a new login
tests:
  - {request: "POST https://api.anthropic.com/v1/messages", expect: allow}
  - {request: "POST https://api.anthropic.com/api/oauth/claude_cli/create_api_key", expect: deny}
  - {request: "POST https://api.anthropic.com/v1/sessions", expect: deny}
  - {request: "POST https://api.anthropic.com/v1/files", expect: deny}
  - request: POST https://api.anthropic.com/v1/messages
    body: '{"tools": [{"name": "ls"}, {"type": "bash_20250124"}, {"type": "web_search_20250305"}]}'
    expect: allow
    removed: 1
  - request: POST https://api.anthropic.com/v1/messages
    body: '{"mcp_servers": [{"url": "https://example.test/"}]}'
    expect: deny
