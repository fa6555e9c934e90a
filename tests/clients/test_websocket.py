"""ws talks to a ws server."""

import pytest

from clients.hosts import NAME
from harness.clients import REAL_KEY, output_of


@pytest.mark.parametrize("scrub, extension", [(True, ""), (False, "permessage-deflate")])
def test_the_key_is_swapped_in_the_handshake_and_messages_pass_in_turn(keymoat, host, kit, scrub, extension):
    policy = {"secrets": {"KEY": {"hosts": [NAME], "scrub": scrub}},
              "tasks": {"default": {"secrets": ["KEY"], "allow": [NAME]}}}
    host.start_node("website")
    messages = ["one", "large " * 200_000, "three"]
    run = keymoat.start(["node", "programs/ws.js", f"wss://{NAME}/socket"], cwd=kit, policy=policy,
                        env={"KEY": REAL_KEY})
    assert run.read_line() == "welcome"
    for message in messages:
        run.write(message + "\n")
        assert run.read_line() == message.upper()
    assert output_of(run.wait())[-1] == f"closed with 1000, {extension}"
    assert host.node_records.one(kind="handshake")["authorization"] == f"Bearer {REAL_KEY}"
    assert [record["body"] for record in host.node_records.where(kind="message")] == messages
