"""Mocks of the two model APIs, which have the agent run one shell command, and then say DONE."""

import gzip
import json

import zstandard

DONE = "All done here."
_DECODERS = {None: bytes, "gzip": gzip.decompress,
             "zstd": lambda body: zstandard.ZstdDecompressor().decompressobj().decompress(body)}


def _stream(exchange, events):
    body = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
    exchange.reply(200, body, {"content-type": "text/event-stream"})


class _Api:
    """`bodies` came, and `outputs` is what they reported of the command.

    Requests get a 401 unless `accepts` them.
    """

    def __init__(self, origin, path, command, accepts):
        self.origin = origin
        self.bodies = []
        self.outputs = []
        self._command = command
        self._accepts = accepts
        origin.on(path)(self._serve)
        origin.on("*")(lambda exchange: self._fail(exchange, 404, "not_found_error"))

    def _fail(self, exchange, status, kind):
        exchange.read_body()
        exchange.reply(status, json.dumps({"type": "error", "error": {"type": kind, "message": kind}}),
                       {"content-type": "application/json"})

    def _serve(self, exchange):
        headers = exchange.request.headers
        if headers["upgrade"]:
            return self._fail(exchange, 426, "upgrade_required")
        key = headers["x-api-key"] or headers.get("authorization", "").removeprefix("Bearer ")
        if not self._accepts(key):
            return self._fail(exchange, 401, "authentication_error")
        body = _DECODERS[headers["content-encoding"]](exchange.read_body())
        self.bodies.append(json.loads(body))
        _stream(exchange, self._answer(self.bodies[-1]))


class Messages(_Api):
    """Anthropic's. `call` is another tool's name and input, in place of the shell's."""

    call = None

    def _answer(self, request):
        results = [block for message in request["messages"] if isinstance(message["content"], list)
                   for block in message["content"] if block["type"] == "tool_result"]
        self.outputs += [json.dumps(result["content"]) for result in results]
        if results or not any(tool["name"] == "Bash" for tool in request.get("tools", [])):
            block, stop = {"type": "text", "text": ""}, "end_turn"
            delta = {"type": "text_delta", "text": DONE}
        else:
            name, arguments = self.call or ("Bash", {"command": self._command})
            block, stop = {"type": "tool_use", "id": "toolu_1", "name": name, "input": {}}, "tool_use"
            delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
        usage = {"input_tokens": 1, "output_tokens": 1}
        message = {"id": f"msg_{len(self.outputs)}", "type": "message", "role": "assistant",
                   "model": request["model"], "content": [], "usage": usage}
        return [{"type": "message_start", "message": message},
                {"type": "content_block_start", "index": 0, "content_block": block},
                {"type": "content_block_delta", "index": 0, "delta": delta},
                {"type": "content_block_stop", "index": 0},
                {"type": "message_delta", "delta": {"stop_reason": stop}, "usage": usage},
                {"type": "message_stop"}]


class Responses(_Api):
    """OpenAI's."""

    def _answer(self, request):
        results = [item for item in request["input"] if item.get("type", "").endswith("_call_output")]
        self.outputs += [json.dumps(result["output"]) for result in results]
        if results:
            item = {"type": "message", "role": "assistant", "id": "msg_1",
                    "content": [{"type": "output_text", "text": DONE}]}
        else:
            item = {"type": "function_call", "call_id": "call_1", "name": "exec_command",
                    "arguments": json.dumps({"cmd": self._command})}
        return [{"type": "response.created", "response": {"id": "resp_1"}},
                {"type": "response.output_item.done", "item": item},
                {"type": "response.completed", "response": {"id": "resp_1"}}]
