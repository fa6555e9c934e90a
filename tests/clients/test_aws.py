"""The AWS SDK puts and gets objects on SeaweedFS, which verifies signatures."""

import base64
import json
import random
import shutil
import time
import zlib
from pathlib import Path

import pytest

from clients.hosts import ADDRESS, NAME, URL
from harness.aws import CHUNKS, CHUNKS_AND_TRAILER, REAL, Signer, policy_for
from harness.clients import output_of
from harness.inside import Inside

WEED = Path(__file__).resolve().parents[2] / "build/seaweedfs/bin/weed"
# SeaweedFS takes only session tokens of its own making.
KEYS = {**REAL, "AWS_SESSION_TOKEN": None, "AWS_REGION": "us-east-1"}
SETTINGS = {"options": [], "policy": policy_for(NAME), "env": KEYS}
START_S = 120


@pytest.fixture(scope="session")
def weed(kit):
    assert WEED.exists(), f"{WEED} is missing; `make test-clients` installs it"
    return shutil.copy(WEED, kit)


@pytest.fixture
def s3(host, weed):
    keys = {"accessKey": KEYS["AWS_ACCESS_KEY_ID"], "secretKey": KEYS["AWS_SECRET_ACCESS_KEY"]}
    workplace = host.workplace
    identity = {"name": "agent", "credentials": [keys], "actions": ["Admin"]}
    workplace.write("s3.json", json.dumps({"identities": [identity]}))
    leaf = workplace.write("leaf.pem", host.leaf.read_bytes())
    server = workplace.start_outside(
        f"exec {weed} server -dir={workplace.mkdir('data')} -ip={ADDRESS} -master.volumeSizeLimitMB=200 "
        "-master.telemetry=false -master.raftHashicorp -master.electionTimeout=1s "
        "-volume.max=0 -volume.minFreeSpace=0 -s3 "
        f"-s3.config=s3.json -s3.port.https=443 -s3.cert.file={leaf} -s3.key.file={leaf} >weed.log 2>&1")
    deadline = time.monotonic() + START_S
    while workplace.outside(["curl", "-s", URL]).status != 0:
        assert time.monotonic() < deadline, (server, (host.folder / "weed.log").read_text())
        time.sleep(0.2)


def test_the_sdk_puts_and_gets_objects_with_only_fakes(keymoat, kit, s3):
    program = ["node", kit / "programs/s3.js", URL]
    result = keymoat.run(program, ["--read", kit], policy=SETTINGS["policy"], env=KEYS, timeout=START_S)
    odd = "odd/a b+c=(é)&~"
    keys = "empty", odd, "large", "streamed", "parts"
    assert output_of(result) == [*(f"{key} same" for key in keys), odd]
    assert {each["code"] for each in result.log.where(kind="request")} == {"allowed"}

    [line] = output_of(keymoat.run("echo $AWS_ACCESS_KEY_ID $AWS_SECRET_ACCESS_KEY", **SETTINGS))
    fakes = dict(zip(REAL, line.split()))
    fake_secret = {"AWS_SECRET_ACCESS_KEY": fakes["AWS_SECRET_ACCESS_KEY"]}
    for wrong, error in (fakes, "InvalidAccessKeyId"), (fake_secret, "SignatureDoesNotMatch"):
        env = {**KEYS, **wrong, "NODE_EXTRA_CA_CERTS": keymoat.env["SSL_CERT_FILE"]}
        assert keymoat.outside(program, env=env).stdout.split() == [error, "403"]


def test_the_server_accepts_chunks_that_were_signed_again(keymoat, s3):
    pieces = [random.Random(seed).randbytes(1 << 16) for seed in range(40)]
    data = b"".join(pieces)
    checksum = base64.b64encode(zlib.crc32(data).to_bytes(4, "big")).decode()
    with Inside(keymoat, **SETTINGS) as inside:
        signer = Signer(inside.env)

        def ask(target, method):
            headers = signer.headers(NAME, target, method, {"X-Amz-Content-SHA256": "UNSIGNED-PAYLOAD"})
            return inside.http1(NAME).ask(target, method, headers)

        assert ask("/bucket", "PUT").status == 200
        for kind, trailer in (CHUNKS, None), (CHUNKS_AND_TRAILER, f"x-amz-checksum-crc32:{checksum}"):
            signed = signer.headers(NAME, f"/bucket/{kind}", "PUT", {
                "X-Amz-Content-SHA256": kind, "Content-Encoding": "aws-chunked",
                "X-Amz-Decoded-Content-Length": str(len(data)),
                **({"X-Amz-Trailer": "x-amz-checksum-crc32"} if trailer else {})})
            body = signer.chunks(signed, pieces, trailer)
            response = inside.http1(NAME).ask(f"/bucket/{kind}", "PUT", signed, body)
            assert response.status == 200, response
            assert ask(f"/bucket/{kind}", "GET").body == data
