# The Gemini API, without tools that reach the web
# Batches, files, caches, Live and Interactions are left out: through them the provider would run such tools.
version: 1
secrets:
  GEMINI_API_KEY: &key
    hosts: [generativelanguage.googleapis.com]
    # Nothing but a fake passes in these. The last two set headers: another key, or a type other than JSON.
    query: [key, $key, access_token, oauth_token, bearer_token, $httpHeaders, $ct]
    optional: true
  GOOGLE_API_KEY: *key
tasks:
  default:
    secrets: [GEMINI_API_KEY, GOOGLE_API_KEY]
    allow:
      - host: generativelanguage.googleapis.com:443
        methods: [POST]
        paths:
          - /v1*/models/*:generateContent
          - /v1*/models/*:streamGenerateContent
          - /v1*/models/*:countTokens
          - /v1*/models/*:embedContent
          - /v1*/models/*:batchEmbedContents
        json: &no-fetching
          remove:
            # Only functions that the client runs are kept. Each field has two spellings.
            - {at: /tools/*, unless: [{functionDeclarations: "*"}, {function_declarations: "*"}]}
            - {at: /tools/*/*, unless: [/tools/*/functionDeclarations/**, /tools/*/function_declarations/**]}
          refuse:
            - at: /cached*content # a cache has tools of its own
            - at: /**/parts/**/file*uri # the provider would fetch it
              unless: [/contents/*/parts/*/functionCall/args/**, /contents/*/parts/*/functionResponse/response/**]
      # Google's servers let a query choose another method, so a body is checked here too.
      - host: generativelanguage.googleapis.com:443
        methods: [GET]
        paths: [/v1*/models, /v1*/models/*]
        json: *no-fetching
tests:
  - {request: "POST https://generativelanguage.googleapis.com/v1beta/models/m:generateContent", expect: allow}
  - {request: "GET https://generativelanguage.googleapis.com/v1/models", expect: allow}
  - {request: "POST https://generativelanguage.googleapis.com/v1beta/models/m:batchGenerateContent", expect: deny}
  - {request: "POST https://generativelanguage.googleapis.com/v1beta/cachedContents", expect: deny}
  - {request: "POST https://generativelanguage.googleapis.com/upload/v1beta/files", expect: deny}
  - request: POST https://generativelanguage.googleapis.com/v1beta/models/m:generateContent
    body: '{"tools": [{"functionDeclarations": [{"name": "ls"}], "urlContext": {}}, {"google_search": {}}]}'
    expect: allow
    removed: 2
  - request: POST https://generativelanguage.googleapis.com/v1beta/models/m:generateContent
    body: '{"tools": {"googleSearch": {}}}'
    expect: allow
    removed: 1
  - request: POST https://generativelanguage.googleapis.com/v1beta/models/m:generateContent
    body: '{"cached_content": "cachedContents/1"}'
    expect: deny
  - request: POST https://generativelanguage.googleapis.com/v1beta/models/m:generateContent
    body: '{"contents": [{"parts": [{"fileData": {"fileUri": "https://example.test/"}}]}]}'
    expect: deny
  - request: POST https://generativelanguage.googleapis.com/v1beta/models/m:generateContent
    body: '{"contents": [{"parts": [{"functionCall": {"args": {"fileUri": "notes.txt"}}}]}]}'
    expect: allow
    removed: 0
