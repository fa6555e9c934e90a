# Anthropic's Messages API, without tools that reach the web
# Batches, files, skills and agents are left out: through them the provider would run such tools.
version: 1
secrets:
  ANTHROPIC_API_KEY: {hosts: [api.anthropic.com]}
tasks:
  default:
    secrets: [ANTHROPIC_API_KEY]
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
      - {host: "api.anthropic.com:443", methods: [GET], paths: [/v1/models, /v1/models/*]}
tests:
  - {request: "POST https://api.anthropic.com/v1/messages", expect: allow}
  - {request: "GET https://api.anthropic.com/v1/models", expect: allow}
  - {request: "POST https://api.anthropic.com/v1/messages/batches", expect: deny}
  - {request: "POST https://api.anthropic.com/v1/files", expect: deny}
  - {request: "GET https://api.anthropic.com/v1/organizations/api_keys", expect: deny}
  - request: POST https://api.anthropic.com/v1/messages
    body: '{"tools": [{"name": "ls"}, {"type": "bash_20250124"}, {"type": "web_search_20250305"}]}'
    expect: allow
    removed: 1
  - request: POST https://api.anthropic.com/v1/messages
    body: '{"mcp_servers": [{"url": "https://example.test/"}]}'
    expect: deny
  - request: POST https://api.anthropic.com/v1/messages
    body: '{"messages": [{"content": [{"tool": {"definition": {"type": "web_fetch_20250910"}}}]}]}'
    expect: deny
  - request: POST https://api.anthropic.com/v1/messages
    body: '{"messages": [{"content": [{"source": {"type": "url"}}]}]}'
    expect: deny
  - request: POST https://api.anthropic.com/v1/messages
    body: '{"messages": [{"content": [{"type": "tool_use", "input": {"source": {"type": "url"}}}]}]}'
    expect: allow
    removed: 0
