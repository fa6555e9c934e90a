"""Signs requests for AWS with botocore, which shares nothing with keymoat's signer."""

import hashlib
import hmac
import re
from datetime import datetime, timezone

from botocore.auth import S3SigV4Auth, SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

REAL = {"AWS_ACCESS_KEY_ID": "ASIAMADEUPREAL234567",
        "AWS_SECRET_ACCESS_KEY": "made/up+REAL+secret/0123456789abcdefghij",
        "AWS_SESSION_TOKEN": "MadeUp/REAL+token" + "0123456789abcdef" * 20 + "=="}
CHUNKS = "STREAMING-AWS4-HMAC-SHA256-PAYLOAD"
CHUNKS_AND_TRAILER = CHUNKS + "-TRAILER"


def policy_for(*hosts, **secret):
    """An aws secret for the hosts. Every public host is allowed."""
    return {"secrets": {"AWS": {"type": "aws", "hosts": list(hosts), **secret}},
            "tasks": {"default": {"secrets": ["AWS"], "allow": ["*"]}}}


def _sha256(data):
    return hashlib.sha256(data).hexdigest()


class Signer:
    """Has the keys that are in `env`."""

    def __init__(self, env, service="s3", region="us-east-1", time=None):
        self._keys = Credentials(*map(env.get, REAL))
        self._auth = (S3SigV4Auth if service == "s3" else SigV4Auth)(self._keys, service, region)
        self._time = time or datetime.now(timezone.utc).strftime("%Y%m%dT%H%M%SZ")
        self._scope = f"{self._time[:8]}/{region}/{service}/aws4_request"

    def _signature(self, host, target, method, fields, body):
        request = AWSRequest(method, f"https://{host}{target}", data=body)
        for name, value in fields:
            request.headers[name] = value
        request.context["timestamp"] = self._time
        canonical = self._auth.canonical_request(request)
        return (self._auth.signed_headers(self._auth.headers_to_sign(request)),
                self._auth.signature(self._auth.string_to_sign(request, canonical), request))

    def headers(self, host, target="/", method="GET", headers=(), body=b""):
        """`headers`, and those that sign the request."""
        token = {"X-Amz-Security-Token": self._keys.token} if self._keys.token else {}
        fields = {**dict(headers), "X-Amz-Date": self._time, **token}
        names, signature = self._signature(host, target, method, fields.items(), body)
        claim = f"Credential={self._keys.access_key}/{self._scope}, SignedHeaders={names}"
        return {**fields, "Authorization": f"AWS4-HMAC-SHA256 {claim}, Signature={signature}"}

    def chunks(self, headers, pieces, trailer=None):
        """The body for those signed headers. botocore has no signed chunks, so this follows S3's manual."""
        key = b"AWS4" + self._keys.secret_key.encode()
        for part in self._scope.split("/"):
            key = hmac.digest(key, part.encode(), "sha256")
        last = headers["Authorization"][-64:]

        def sign(kind, *hashes):
            text = "\n".join([f"AWS4-HMAC-SHA256-{kind}", self._time, self._scope, last, *hashes])
            return hmac.digest(key, text.encode(), "sha256").hex()

        parts = []
        for piece in *pieces, b"":
            last = sign("PAYLOAD", _sha256(b""), _sha256(piece))
            parts += [f"{len(piece):x};chunk-signature={last}".encode(), *filter(None, [piece])]
        if trailer:
            signature = sign("TRAILER", _sha256(f"{trailer}\n".encode()))
            parts += [trailer.encode(), f"x-amz-trailer-signature:{signature}".encode()]
        return b"\r\n".join([*parts, b"", b""])

    @classmethod
    def check(cls, request, env=REAL):
        """Asserts that what a mock origin received is signed with those keys, and gives their signer."""
        key_id, region, service, names, signature = re.fullmatch(
            r"AWS4-HMAC-SHA256 Credential=(\w+)/\d{8}/(.*)/(.*)/aws4_request, SignedHeaders=(.*), "
            r"Signature=(.*)", request.headers["authorization"]).groups()
        signer = cls(env, service, region, request.headers["x-amz-date"])
        fields = [field for field in request.headers.items() if field[0].lower() in names.split(";")]
        assert (names, signature) == signer._signature(request.headers["host"], request.target,
                                                       request.method, fields, request.body)
        assert (key_id, request.headers["x-amz-security-token"]) == (env["AWS_ACCESS_KEY_ID"],
                                                                     env.get("AWS_SESSION_TOKEN"))
        assert ("x-amz-security-token" in names) == ("AWS_SESSION_TOKEN" in env)
        return signer
