"""A language model's endpoint, in either API, that answers from a script."""

import json

PATHS = {"anthropic": "/v1/messages", "openai": "/v1/chat/completions"}


def _envelope(api, text):
    if api == "anthropic":
        return {"content": [{"type": "thinking", "thinking": "{}"}, {"type": "text", "text": text}],
                "stop_reason": "end_turn"}
    return {"choices": [{"message": {"content": text, "refusal": None}, "finish_reason": "stop"}]}


class ScriptedModel:
    """Each of `answers` is used once: the model's text, a dict for it to say, or a handler."""

    def __init__(self, origin, api="openai"):
        self.origin = origin
        self.api = api
        self.url = f"https://{origin.name}{PATHS[api]}"
        self.answers = []
        self.asked = []
        origin.on(PATHS[api])(self._answer)

    def script(self, *answers):
        self.answers, self.asked = list(answers), []

    @property
    def prompts(self):
        """The last message of each request."""
        return [body["messages"][-1]["content"] for body in self.asked]

    def _answer(self, exchange):
        self.asked.append(json.loads(exchange.read_body()))
        answer = self.answers.pop(0) if self.answers else lambda exchange: exchange.reply(500, "no script")
        if callable(answer):
            answer(exchange)
        else:
            text = answer if isinstance(answer, str) else json.dumps(answer)
            exchange.reply(200, json.dumps(_envelope(self.api, text)))
