# OpenAI's Responses, Chat Completions and embeddings, without tools that reach the web
# Batches, files, assistants, containers and Realtime are left out: through them the provider would run such tools.
version: 1
secrets:
  OPENAI_API_KEY: {hosts: [api.openai.com]}
tasks:
  default:
    secrets: [OPENAI_API_KEY]
    allow:
      - host: api.openai.com:443
        methods: [POST]
        paths: [/v1/responses, /v1/responses/compact, /v1/responses/input_tokens]
        json:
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
      - host: api.openai.com:443
        methods: [POST]
        paths: [/v1/chat/completions]
        json:
          remove:
            - {at: /tools/*, unless: *plain}
            - at: /web_search_options
          refuse:
            - {at: /, where: {model: ["*-search-*", "*-deep-research*"]}}
            - {at: /messages/**/image_url, unless: {url: "data:*"}}
      - {host: "api.openai.com:443", methods: [POST], paths: [/v1/embeddings]}
      - {host: "api.openai.com:443", methods: [GET], paths: [/v1/models, /v1/models/*]}
tests:
  - {request: "POST https://api.openai.com/v1/responses", expect: allow}
  - {request: "POST https://api.openai.com/v1/chat/completions", expect: allow}
  - {request: "POST https://api.openai.com/v1/embeddings", expect: allow}
  - {request: "POST https://api.openai.com/v1/batches", expect: deny}
  - {request: "POST https://api.openai.com/v1/files", expect: deny}
  - {request: "POST https://api.openai.com/v1/assistants", expect: deny}
  - {request: "POST https://api.openai.com/v1/realtime/client_secrets", expect: deny}
  - {request: "DELETE https://api.openai.com/v1/models/tuned", expect: deny}
  - request: POST https://api.openai.com/v1/responses
    body: '{"tools": [{"type": "function"}, {"type": "web_search"}, {"type": "mcp"}, {"type": "shell"}]}'
    expect: allow
    removed: 3
  - request: POST https://api.openai.com/v1/responses
    body: '{"input": [{"tools": [{"type": "web_search"}, {"type": "namespace", "tools": [{"type": "mcp"}]}]}]}'
    expect: allow
    removed: 2
  - request: POST https://api.openai.com/v1/responses
    body: '{"prompt": {"id": "stored"}}'
    expect: deny
  - request: POST https://api.openai.com/v1/responses
    body: '{"input": [{"content": [{"file_url": "https://example.test/"}]}]}'
    expect: deny
  - request: POST https://api.openai.com/v1/responses
    body: '{"input": [{"content": [{"image_url": "https://example.test/"}]}]}'
    expect: deny
  - request: POST https://api.openai.com/v1/responses
    body: '{"input": [{"content": [{"image_url": "data:image/png;base64,AA=="}]}]}'
    expect: allow
    removed: 0
  - request: POST https://api.openai.com/v1/chat/completions
    body: '{"web_search_options": {}}'
    expect: allow
    removed: 1
  - request: POST https://api.openai.com/v1/chat/completions
    body: '{"model": "gpt-4o-search-preview"}'
    expect: deny
  - request: POST https://api.openai.com/v1/chat/completions
    body: '{"messages": [{"content": [{"image_url": {"url": "https://example.test/"}}]}]}'
    expect: deny
  - request: POST https://api.openai.com/v1/chat/completions
    body: '{"messages": [{"content": [{"image_url": {"url": "data:image/png;base64,AA=="}}]}]}'
    expect: allow
    removed: 0
