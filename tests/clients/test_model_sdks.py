"""The Anthropic and OpenAI SDKs stream from a mock of their APIs."""

import json
import threading

import pytest

from harness.clients import REAL_KEY, output_of
from harness.network import TIMEOUT_S
from harness.world import API

WORDS = ["one", "two", "three"]


def anthropic_event(kind, **fields):
    return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n"


def openai_event(finish_reason=None, **delta):
    choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
    return f"data: {json.dumps({'id': 'c1', 'object': 'chat.completion.chunk', 'choices': [choice]})}\n\n"


class Anthropic:
    name, path = "anthropic", "/v1/messages"
    opening = (anthropic_event("message_start", message={"id": "m1", "role": "assistant", "content": []})
               + anthropic_event("content_block_start", index=0, content_block={"type": "text", "text": ""}))
    pieces = [anthropic_event("content_block_delta", index=0, delta={"type": "text_delta", "text": word})
              for word in WORDS]
    closing = anthropic_event("content_block_stop", index=0) + anthropic_event("message_stop")


class OpenAI:
    name, path = "openai", "/chat/completions"
    opening = openai_event(role="assistant")
    pieces = [openai_event(content=word) for word in WORDS]
    closing = openai_event("stop") + "data: [DONE]\n\n"


def start_sdk(keymoat, kit, api, origin):
    """The SDK finds its key and its server in its usual variables. The key is for api.example.test."""
    key, url = f"{api.name.upper()}_API_KEY", f"{api.name.upper()}_BASE_URL"
    return keymoat.start(["node", f"programs/{api.name}.js"], ["--secret", f"{key}@{API}", "--env", url],
                         env={key: REAL_KEY, url: f"https://{origin.name}"}, cwd=kit)


@pytest.mark.parametrize("api", [Anthropic, OpenAI])
def test_each_event_arrives_before_the_next_is_sent(keymoat, world, kit, api):
    arrived = threading.Semaphore(0)

    def events():
        yield api.opening.encode()
        for piece in api.pieces:
            yield piece.encode()
            assert arrived.acquire(timeout=TIMEOUT_S), f"the client never showed {piece}"
        yield api.closing.encode()

    @world.api.on(api.path)
    def stream(exchange):
        exchange.read_body()
        exchange.reply(200, events(), {"content-type": "text/event-stream"})

    run = start_sdk(keymoat, kit, api, world.api)
    for word in WORDS:
        assert run.read_line() == word
        arrived.release()
    assert output_of(run.wait())[-1] == "whole: onetwothree"
    [request] = world.api.requests
    assert request.headers["authorization"] == f"Bearer {REAL_KEY}"
    assert json.loads(request.body)["messages"] == [{"role": "user", "content": "Count to three"}]


@pytest.mark.parametrize("api", [Anthropic, OpenAI])
def test_a_denial_is_raised_with_its_reason_and_not_retried(keymoat, world, kit, api):
    result = start_sdk(keymoat, kit, api, world.denied).wait()
    assert "PermissionDeniedError" in result.stderr and "is not allowed for task default" in result.stderr
    assert result.log.one(kind="request")["code"] == "host-not-allowed"
    assert world.denied.connections == []
