"""The sandbox signs with fakes; keymoat checks that, and signs again with the real keys."""

import gzip
import hashlib
import json
import re
from datetime import datetime, timedelta, timezone

import pytest
from h2.errors import ErrorCodes

from harness.aws import CHUNKS, CHUNKS_AND_TRAILER, REAL, Signer, policy_for
from harness.call import numbered_blocks
from harness.clients import output_of
from harness.inside import Inside
from harness.world import API, OTHER
from test_run_sockets import PATIENT

THEIRS = {"AWS_ACCESS_KEY_ID": "AKIASOMEBODYELSE2345", "AWS_SECRET_ACCESS_KEY": "theirs" * 7}
UNSIGNED = {"X-Amz-Content-SHA256": "UNSIGNED-PAYLOAD"}


@pytest.fixture
def inside(keymoat):
    with Inside(keymoat, options=[], policy=policy_for(API, "*.amazonaws.com"), env=REAL) as fresh:
        yield fresh


def ask(inside, signer, host=API, target="/", method="GET", headers=(), body=b""):
    return inside.http1(host).ask(target, method, signer.headers(host, target, method, headers, body), body)


def message_of(response):
    return json.loads(response.body)["error"]["message"]


def test_the_sandbox_gets_well_formed_fakes_and_the_region(keymoat):
    show = "echo $AWS_ACCESS_KEY_ID $AWS_SECRET_ACCESS_KEY ${AWS_SESSION_TOKEN-unset} ${AWS_REGION-unset}"
    [line] = output_of(keymoat.run(show, policy=policy_for(API), env={**REAL, "AWS_REGION": "eu-west-1"}))
    assert re.fullmatch(r"ASIA[A-Z2-7]{16} \w{40} \w{339} eu-west-1", line) and "REAL" not in line
    [line] = output_of(keymoat.run(show, policy=policy_for(API), env=THEIRS))
    assert re.fullmatch(r"AKIA[A-Z2-7]{16} \w{42} unset unset", line)
    assert output_of(keymoat.run(show, env={"AWS_REGION": "eu-west-1"})) == ["unset unset"]


def test_a_request_is_signed_again_with_the_real_keys(inside, world, connect):
    client = connect(inside)
    for service, target, headers, body in [
            ("s3", "/a%20b/../c//%2B~?versionId=a%2Fb&acl", {**UNSIGNED, "X-Amz-Meta-A": "a  b"}, b"x"),
            ("s3", "/", {"X-Amz-Content-SHA256": hashlib.sha256(b"data").hexdigest()}, b"data"),
            ("s3", "/", {"X-Amz-Content-SHA256": "STREAMING-UNSIGNED-PAYLOAD-TRAILER"}, b"0\r\n\r\n"),
            ("execute-api", "/a%3Ab/./c//d/?b=2&a-b=1&a=2&a=1", {}, b""),
            ("dynamodb", "/", {"X-Amz-Target": "Get", "Accept-Encoding": "gzip, unknown"}, b"{}" * 300_000)]:
        signed = Signer(inside.env, service).headers(API, target, "POST", headers, body)
        assert client.ask(target, "POST", signed, body).status == 200
        received = world.api.requests[-1]
        assert (received.target, received.body) == (target, body)
        Signer.check(received)
    log = inside.finish()
    assert [each["secrets"] for each in log.where(kind="request")] == [["AWS"]] * 5
    assert not any(key in log.text for name in REAL for key in (REAL[name], inside.env[name]))


def test_curl_signs_without_the_token_and_the_origin_still_gets_it(keymoat, world):
    output_of(keymoat.run(f'curl -fsS --aws-sigv4 aws:amz:eu-west-1:sqs -d Action=ListQueues https://{API}/ '
                          '-u "$AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY"', policy=policy_for(API), env=REAL))
    Signer.check(world.api.requests[0])


def test_a_body_that_must_be_hashed_is_asked_for_and_bounded(inside, world, connect):
    signed = Signer(inside.env, "sqs").headers(API, "/", "POST", {"Expect": "100-continue"}, b"ab")
    call = connect(inside).begin("/", "POST", signed, None)
    assert call.head().status == 100 and world.api.connections == []
    call.write(b"a")
    call.write(b"b")
    call.end()
    assert call.response().status == 200
    Signer.check(world.api.requests[0])
    call = connect(inside).begin("/", "POST", signed, (64 << 20) + 1)
    assert call.response().refusal == (413, "body-too-large") and len(world.api.requests) == 1


def test_a_body_that_ends_behind_a_reloads_refusal_changes_nothing(keymoat, world, connect):
    server = keymoat.serve(policy_for(API), env=REAL)
    narrowed = policy_for(API)
    narrowed["tasks"]["default"]["deny"] = [API]
    with Inside(server) as inside:
        signed = Signer(inside.env, "sqs").headers(API, "/", "POST", {"Expect": "100-continue"}, b"ab")
        calls = [connect(inside).begin("/", "POST", signed, 2) for _ in range(2)]
        assert [call.head().status for call in calls] == [100, 100]
        name = server.log.one(kind="run", task="default")["run"]
        assert server.cli("freeze", name, *PATIENT).status == 0  # which keeps the refusal waiting
        assert server.reload(narrowed)
        for call, body in zip(calls, [b"ab", b"no"]):
            call.write(body)
            call.end()
        assert server.cli("thaw", name, *PATIENT).status == 0
        assert [call.response().refusal for call in calls] == [(403, "denied-by-rule")] * 2
        records = inside.finish().where(kind="request")
    assert [each["code"] for each in records] == ["denied-by-rule"] * 2 and world.api.connections == []


def test_a_body_of_the_largest_size_is_hashed_and_sent_whole(inside, world):
    body = b"".join(numbered_blocks(64 << 20))
    assert ask(inside, Signer(inside.env, "lambda"), method="POST", body=body).status == 200
    [received] = world.api.requests
    assert received.body_sha256 == hashlib.sha256(body).hexdigest()
    assert inside.finish().one(kind="response")["sent"] == len(body)


@pytest.mark.parametrize("is_chunked", [False, True])
def test_a_request_that_the_origin_turns_away_is_signed_afresh(inside, world, is_chunked):
    @world.api.on("/")
    def refuse_once(exchange):
        exchange.read_body()
        if len(world.api.requests) == 1:
            exchange.abort(ErrorCodes.REFUSED_STREAM)
        else:
            exchange.reply(200)

    world.api.offer_http2()
    signer = Signer(inside.env, "s3" if is_chunked else "sqs")
    signed = signer.headers(API, "/", "PUT", {"X-Amz-Content-SHA256": CHUNKS} if is_chunked else {}, b"data")
    body = signer.chunks(signed, [b"data"]) if is_chunked else b"data"
    assert inside.http2().ask("/", "PUT", signed, body).status == 200
    _, again = world.api.requests
    real = Signer.check(again)
    assert again.body == (real.chunks(again.headers, [b"data"]) if is_chunked else b"data")


def test_held_bodies_count_towards_the_runs_memory_until_their_clients_leave(inside, world):
    signed = Signer(inside.env, "sqs").headers(API, "/", "POST", {"Expect": "100-continue"})
    calls = []
    for status in 100, 100, 429:
        calls.append(inside.http1().begin("/", "POST", signed, 64 << 20))
        assert calls[-1].head().status == status
    calls[0].abort()
    inside.settle()
    assert inside.http1().begin("/", "POST", signed, 64 << 20).head().status == 100
    assert inside.finish().where(kind="response") == [] and world.api.connections == []


@pytest.mark.parametrize("kind, trailer",
                         [(CHUNKS, None), (CHUNKS_AND_TRAILER, "x-amz-checksum-crc32:AAAAAA==")])
def test_each_chunk_is_checked_and_signed_again(inside, world, kind, trailer):
    pieces = [bytes([number]) * 70_000 for number in range(5)]
    signer = Signer(inside.env)
    signed = signer.headers(API, "/", "PUT", {"X-Amz-Content-SHA256": kind})
    body = signer.chunks(signed, pieces, trailer)
    assert inside.http1().ask("/", "PUT", signed, body).status == 200
    [received] = world.api.requests
    assert received.body == Signer.check(received).chunks(received.headers, pieces, trailer)

    forged = body.replace(b"\4\4\r\n", b"\4\5\r\n")
    assert inside.http1().ask("/", "PUT", signed, forged).refusal == (403, "foreign-credential")
    huge = b"1000001;chunk-signature=" + b"0" * 64 + b"\r\n"
    assert inside.http1().ask("/", "PUT", signed, huge).refusal == (413, "body-too-large")
    assert [each for each in world.api.requests if each.body_sha256] == [received]


def test_only_what_the_fake_secret_signed_is_signed_again(inside, world):
    signed = Signer(inside.env, "sqs").headers(API, "/a?b=c", "POST", {"X-Amz-Target": "Get"}, b"body")
    request = {"path": "/a?b=c", "method": "POST", "headers": signed, "body": b"body"}
    guessed = Signer({**inside.env, "AWS_SECRET_ACCESS_KEY": "guess"}, "sqs")
    for change in [{"path": "/b?b=c"}, {"path": "/a?b=d"}, {"method": "PUT"}, {"body": b"more"},
                   {"headers": {**signed, "X-Amz-Target": "Delete"}},
                   {"headers": guessed.headers(API, "/a?b=c", "POST", body=b"body")}]:
        assert inside.http1().ask(**{**request, **change}).refusal == (403, "foreign-credential"), change
    assert world.api.connections == [] and inside.http1().ask(**request).status == 200
    assert len(inside.finish().where(kind="request", decision="allow")) == 1


def test_what_cannot_work_says_why(inside, world):
    key_id = inside.env["AWS_ACCESS_KEY_ID"]
    tomorrow = (datetime.now(timezone.utc) + timedelta(days=1)).strftime("%Y%m%dT%H%M%SZ")
    signer = Signer(inside.env)
    for cause, target, headers in [
            ("presigned", f"/?X-Amz-Credential={key_id}%2F20260101%2Fus-east-1%2Fs3%2Faws4_request", {}),
            ("presigned", f"/?AWSAccessKeyId={key_id}&Signature=a", {}),
            ("any other use", "/", {"Authorization": "Bearer " + inside.env["AWS_SECRET_ACCESS_KEY"]}),
            ("version 2", "/", {"Authorization": f"AWS {key_id}:c2ln"}),
            ("SigV4a", "/", {"Authorization": f"AWS4-ECDSA-P256-SHA256 Credential={key_id}/20260101/s3"}),
            ("events", "/", signer.headers(API, headers={"X-Amz-Content-SHA256": CHUNKS[:-7] + "EVENTS"})),
            ("every X-Amz-", "/", {**signer.headers(API), "X-Amz-Acl": "public-read"}),
            ("clock", "/", Signer(inside.env, time=tomorrow).headers(API))]:
        response = inside.http1().ask(target, headers=headers)
        assert response.refusal == (400, "bad-request") and cause in message_of(response)
    assert world.api.connections == []


@pytest.mark.parametrize("foreign", ["deny", "allow"])
def test_another_access_key_is_a_foreign_credential(keymoat, world, foreign):
    signed = Signer(THEIRS).headers(API)
    with Inside(keymoat, options=[], policy=policy_for(API, foreign=foreign), env=REAL) as inside:
        answers = [inside.http1().ask(headers=signed),
                   inside.http1().ask(f"/?x-amz-credential={THEIRS['AWS_ACCESS_KEY_ID']}%2F20260101"),
                   inside.http1().ask("/", "POST", {"Content-Type": "multipart/form-data"}, b"--a--")]
        older = f"AWS3-HTTPS AWSAccessKeyId={THEIRS['AWS_ACCESS_KEY_ID']},Algorithm=HmacSHA256,Signature=x"
        answers.append(inside.http1().ask(headers={"X-Amzn-Authorization": older}))
        assert inside.http1().ask().status == 200
    if foreign == "deny":
        assert {each.refusal for each in answers} == {(403, "foreign-credential")}
        assert "POST policy" in message_of(answers[2]) and len(world.api.requests) == 1
    else:
        assert {each.status for each in answers} == {200}
        Signer.check(world.api.requests[0], THEIRS)
    assert b"REAL" not in world.api.received


def test_the_fake_id_shelters_no_other_key(inside, world):
    sheltered = f"AWS {inside.env['AWS_ACCESS_KEY_ID']}: {THEIRS['AWS_SECRET_ACCESS_KEY']}"
    assert inside.http1().ask(headers={"x_api_key": sheltered}).refusal == (403, "foreign-credential")
    beside_a_signature = ask(inside, Signer(inside.env), headers={"x-api-key": sheltered})
    assert beside_a_signature.refusal == (403, "foreign-credential")
    assert world.api.requests == []


def test_the_fake_id_at_another_host_trips_the_wire(inside, world):
    assert ask(inside, Signer(inside.env), OTHER).refusal == (403, "secret-wrong-host")
    presigned = f"/?X-Amz-Credential={inside.env['AWS_ACCESS_KEY_ID']}%2F20260101"
    assert inside.http1(OTHER).ask(presigned).refusal == (403, "secret-wrong-host")
    assert world.other.connections == [] and inside.http1(OTHER).ask().status == 200
    assert inside.finish().where(kind="alert", signal="tripwire", secrets=["AWS"])


def test_the_scope_must_fit_the_host(inside, world):
    bucket = world.add_origin("bucket.s3.eu-west-1.amazonaws.com")
    for service, region in ("sts", "eu-west-1"), ("s3", "us-east-1"):
        response = ask(inside, Signer(inside.env, service, region), bucket.name)
        assert response.refusal == (403, "request-not-allowed") and "does not fit" in message_of(response)
    assert bucket.connections == []
    assert ask(inside, Signer(inside.env, "s3", "eu-west-1"), bucket.name, headers=UNSIGNED).status == 200
    Signer.check(bucket.requests[0])


@pytest.mark.parametrize("host, service", [("sts.amazonaws.com", "sts"),
                                           ("abc.execute-api.us-east-1.amazonaws.com", "execute-api")])
def test_hosts_that_mint_or_that_customers_run_must_be_named(keymoat, inside, world, host, service):
    origin = world.add_origin(host)
    response = ask(inside, Signer(inside.env, service), host)
    assert response.refusal == (403, "request-not-allowed") and "name it exactly" in message_of(response)
    assert origin.connections == []
    with Inside(keymoat, options=[], policy=policy_for("*.amazonaws.com", host), env=REAL) as named:
        assert ask(named, Signer(named.env, service), host).status == 200
    Signer.check(origin.requests[0])


@pytest.mark.parametrize("coding, pack", [("identity", bytes), ("gzip", gzip.compress)])
def test_an_error_that_quotes_the_request_gives_nothing_real_away(inside, world, coding, pack):
    @world.api.on("/")
    def complain(exchange):
        headers = exchange.request.headers
        token = headers["x-amz-security-token"]
        error = (f"<Error>{headers['authorization']} {token}"
                 f"<SignatureProvided>{headers['authorization'][-64:]}</SignatureProvided>"
                 f"<CanonicalRequestBytes>{token.encode().hex(' ')}</CanonicalRequestBytes></Error>")
        exchange.reply(403, pack(error.encode()), {"content-type": "application/xml",
                                                   "content-encoding": coding, "x-amz-request-id": "1"})

    text = ask(inside, Signer(inside.env), headers=UNSIGNED).body.decode()
    assert inside.env["AWS_ACCESS_KEY_ID"] in text and inside.env["AWS_SESSION_TOKEN"] in text
    for real in "REAL", b"REAL".hex(" "), world.api.requests[0].headers["authorization"][-64:]:
        assert real not in text


def test_credentials_change_together_under_the_same_fakes(keymoat, world):
    def save(keys, **more):
        names = ["AccessKeyId", "SecretAccessKey", "SessionToken"]
        text = json.dumps({**dict(zip(names, keys.values())), **more})
        return keymoat.write(keymoat.folder / "aws.json", text)

    policy = policy_for(API, **{"from": f"json:{save(THEIRS)}"})
    with Inside(keymoat, options=[], policy=policy, env={}) as inside:
        for keys, more in (THEIRS, {}), (REAL, {"Expiration": "2100-01-01T00:00:00.5+01:00"}), (THEIRS, {}):
            save(keys, **more)
            assert ask(inside, Signer(inside.env), headers=UNSIGNED).status == 200
            Signer.check(world.api.requests[-1], keys)
    save(REAL, Expiration="2020-01-01T00:00:00Z")
    result = keymoat.run("true", policy=policy)
    assert result.status == 125 and "secret AWS" in result.stderr and "expired" in result.stderr
