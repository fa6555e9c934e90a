# Hugging Face: downloads of models and data sets
version: 1
secrets:
  HF_TOKEN: {hosts: [huggingface.co], optional: true}
tasks:
  default:
    secrets: [HF_TOKEN]
    allow:
      # Not all of /api, where a GET can hand out a token that writes.
      - host: huggingface.co:443
        methods: [GET, HEAD]
        paths:
          - /*/resolve/**
          - /*/*/resolve/**
          - /datasets/*/*/resolve/**
          - /api/resolve-cache/**
          - /api/models/*
          - /api/models/*/*
          - /api/models/*/revision/*
          - /api/models/*/*/revision/**
          - /api/models/*/tree/**
          - /api/models/*/*/tree/**
          - /api/datasets/*/*
          - /api/datasets/*/*/revision/**
          - /api/datasets/*/*/tree/**
      - {host: "huggingface.co:443", methods: [POST], paths: [/api/models/*/*/paths-info/*, /api/datasets/*/*/paths-info/*]}
      # Large files are sent on to these, with a signed link and no token.
      - {host: "*.cdn.hf.co:443", methods: [GET, HEAD]}
      - {host: "cas-bridge.xethub.hf.co:443", methods: [GET, HEAD]}
      - {host: "cdn-lfs.hf.co:443", methods: [GET, HEAD]}
      - {host: "cdn-lfs-us-1.hf.co:443", methods: [GET, HEAD]}
      - {host: "cdn-lfs-eu-1.hf.co:443", methods: [GET, HEAD]}
    env:
      set:
        HF_HUB_DISABLE_XET: "1" # that protocol needs a token of its own inside
        HF_HUB_DISABLE_TELEMETRY: "1"
tests:
  - {request: "GET https://huggingface.co/acme/model/resolve/main/config.json", expect: allow}
  - {request: "GET https://huggingface.co/api/models/acme/model/tree/main", expect: allow}
  - {request: "GET https://us.aws.cdn.hf.co/file", expect: allow}
  - {request: "GET https://huggingface.co/api/models/acme/model/xet-write-token/main", expect: deny}
  - {request: "POST https://huggingface.co/api/models/acme/model/commit/main", expect: deny}
  - {request: "PUT https://cdn-lfs.hf.co/file", expect: deny}
