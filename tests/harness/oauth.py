"""A mock OAuth 2 token endpoint, and the made-up files in which agent CLIs keep a login."""

import base64
import json
import threading
import time
import urllib.parse

from harness.network import TIMEOUT_S

AUTH = "auth.example.test"
TOKEN_URL = f"https://{AUTH}/oauth/token"
HOUR_S = 3600


def access_token(number):
    return f"made-up-ACCESS-{number}-0123456789abcdefghijklmnop"


def refresh_token(number):
    return f"made-up-REFRESH-{number}-0123456789/abcdefghijklmnop+="


class TokenEndpoint:
    """Gives access tokens 1, 2 and so on. Refresh tokens are single-use, and the first is number 0.

    `forms` lists what it was asked. `fields` are added to each answer, and None removes one. `failure` is a
    status, a body and headers to send instead. After `hold()`, answers wait for `release()`.
    """

    def __init__(self, world, origin=None):
        self.origin = origin or world.add_origin(AUTH)
        self.forms = []
        self.fields = {}
        self.failure = None
        self.issued = 0
        self._gate = threading.Event()
        self.release()
        world.callback(self.release)
        self.origin.on("/oauth/token")(self._serve)

    def hold(self):
        self._gate.clear()

    def release(self):
        self._gate.set()

    def await_requests(self, count):
        self.origin.wait_for(lambda: len(self.forms) >= count)

    def _serve(self, exchange):
        form = dict(urllib.parse.parse_qsl(exchange.read_body().decode()))
        answer = self.failure or self._grant(form)
        self.forms.append(form)
        self.origin.announce()
        assert self._gate.wait(TIMEOUT_S)
        exchange.reply(*answer)

    def _grant(self, form):
        is_refresh = form.get("grant_type") == "refresh_token"
        if is_refresh and form["refresh_token"] != refresh_token(self.issued):
            return 400, json.dumps({"error": "invalid_grant"})
        self.issued += 1
        answer = {"access_token": access_token(self.issued), "token_type": "Bearer", "expires_in": HOUR_S,
                  "refresh_token": refresh_token(self.issued) if is_refresh else None, **self.fields}
        return 200, json.dumps({name: value for name, value in answer.items() if value is not None})


def jwt(**claims):
    parts = [json.dumps({"alg": "RS256"}).encode(), json.dumps(claims).encode(), b"made-up signature" * 4]
    return ".".join(base64.urlsafe_b64encode(part).decode().rstrip("=") for part in parts)


class Login:
    """The `number`th tokens of a login, valid for `life_s`. `real` lists them, the access token first."""

    def __init__(self, number=0, life_s=HOUR_S):
        self.real = self._make_tokens(number, int(time.time()) + life_s)
        self.access_token = self.real[0]

    def save(self, keymoat):
        """By rename, as its program would."""
        path = keymoat.home / self.path
        return keymoat.write(path.with_suffix(".new"), json.dumps(self.document), 0o600).replace(path)


class ClaudeLogin(Login):
    path, pointer = ".claude/.credentials.json", "/claudeAiOauth/accessToken"

    def _make_tokens(self, number, expiry_s):
        tokens = [f"sk-ant-{kind}-made-up-{number}-0123456789abcdefghijklmnop" for kind in ("oat01", "ort01")]
        self.document = {"claudeAiOauth": {
            "accessToken": tokens[0], "refreshToken": tokens[1], "expiresAt": 1000 * expiry_s,
            "scopes": ["user:inference", "user:profile"], "subscriptionType": "max"}}
        return tokens


class CodexLogin(Login):
    path, pointer = ".codex/auth.json", "/tokens/access_token"
    ACCOUNT = "made-up-account"

    def _make_tokens(self, number, expiry_s):
        tokens = {"access_token": jwt(jti=number, exp=expiry_s), "refresh_token": refresh_token(number),
                  "id_token": jwt(jti=number, email="someone@example.test", exp=expiry_s - HOUR_S)}
        self.document = {"auth_mode": "chatgpt", "OPENAI_API_KEY": None,
                         "tokens": {**tokens, "account_id": self.ACCOUNT},
                         "last_refresh": "2026-01-01T00:00:00Z"}
        return list(tokens.values())
