"""A mock judge, the CAs around it, and the policies and runs that use it."""

import contextlib
import json

from harness import judge
from harness.certificates import Authority
from harness.clients import REAL_KEY
from harness.inside import Inside
from harness.world import API, OTHER

RETURN = "%s:%d" % judge.RETURN
ENV = {"KEY": REAL_KEY, "JUDGE_TOKEN": judge.TOKEN}


def message_of(response):
    return json.loads(response.body)["error"]["message"]


class Court(contextlib.ExitStack):
    """`judge` is the mock. In the policies API is judged and has KEY, and OTHER is allowed unjudged."""

    def __init__(self, keymoat):
        super().__init__()
        self._keymoat = keymoat
        self.lasting_ca = keymoat.folder / "lasting-ca"
        assert keymoat.cli("ca", "init", self.lasting_ca).status == 0
        self.judge = judge.Judge(Authority(keymoat.folder / "judge-ca"), self.lasting_ca / "ca.pem")
        self.callback(self.judge.close)
        self._ca_path = self.judge.authority.path

    def policy(self, task=(), secrets=None, **changes):
        """`task` adds to the task, and `changes` to `judge`, where None takes a key out."""
        settings = {"proxy": f"http://{judge.ADDRESS}:{judge.PORT}", "auth": "env:JUDGE_TOKEN",
                    "ca": str(self._ca_path), "return": RETURN, **changes}
        secrets = {"KEY": {"hosts": [API]}} if secrets is None else secrets
        allow = [{"host": API, "ports": [80, 443, 8443], "judge": True}, OTHER]
        return {"ca": str(self.lasting_ca), "secrets": secrets,
                "judge": {key: value for key, value in settings.items() if value is not None},
                "tasks": {"default": {"secrets": list(secrets), "allow": allow, **dict(task)}}}

    def inside(self, policy=None, env=ENV):
        return self.enter_context(Inside(self._keymoat, options=[], policy=policy or self.policy(), env=env))
