"""The address guard, upstream names and upstream certificates. The metadata service is a mock on `lo`."""

from pathlib import Path

import pytest

from harness.certificates import Authority
from harness.clients import CLIENTS, REAL_KEY, WITH_KEY, Reply, output_of, request, script
from harness.resolver import NXDOMAIN, SERVFAIL

METADATA = "169.254.169.254"
WIDE_OPEN = {"tasks": {"default": {"allow": ["*"], "private": ["0.0.0.0/0", "::/0"]}}}
ALLOW_API = ["--allow", "api.example.test"]
GET_API = request("curl", "https://api.example.test/")
every_client = pytest.mark.parametrize("client", CLIENTS)


@pytest.fixture
def metadata(world):
    return world.add_origin(METADATA)


@every_client
@pytest.mark.both_users
def test_metadata_is_refused_by_its_literal(keymoat, metadata, client):
    command = request(client, f"http://{METADATA}/latest/meta-data/")
    result = keymoat.run(command, policy=WIDE_OPEN)
    assert Reply.of(result).refusal == (403, "metadata")
    assert result.log.one(kind="request", decision="deny", code="metadata")["host"] == METADATA
    assert metadata.connections == []
    assert Reply.of(keymoat.outside(command)).body == metadata.greeting


@every_client
@pytest.mark.parametrize("spelling", ["2852039166", "0xa9fea9fe", "0251.0376.0251.0376", "169.254.43518",
                                      "0xa9.254.0251.0xfe", "[::ffff:169.254.169.254]", "[::ffff:a9fe:a9fe]"])
def test_metadata_is_refused_in_any_spelling(keymoat, metadata, client, spelling):
    command = request(client, f"http://{spelling}/")
    assert Reply.of(keymoat.run(command, policy=WIDE_OPEN)).refusal == (403, "metadata")
    assert metadata.connections == []
    assert Reply.of(keymoat.outside(command)).body == metadata.greeting


@pytest.mark.parametrize("address",
                         ["fd00:ec2::254", "64:ff9b::a9fe:a9fe", "2002:a9fe:a9fe::1", "169.254.170.2",
                          "100.100.100.200", "168.63.129.16"])
def test_other_metadata_addresses_are_refused_by_literal_and_by_name(keymoat, world, address):
    service = world.add_origin("innocent.example.test", address)
    for host in f"[{address}]" if ":" in address else address, service.name:
        command = request("curl", f"http://{host}/")
        before = len(service.connections)
        assert Reply.of(keymoat.run(command, policy=WIDE_OPEN)).refusal == (403, "metadata")
        assert len(service.connections) == before
        assert Reply.of(keymoat.outside(command)).body == service.greeting


@every_client
@pytest.mark.parametrize("answer", [[METADATA], ["203.0.113.10", METADATA], ["::ffff:" + METADATA]])
def test_metadata_is_refused_through_an_allowed_name(keymoat, world, metadata, client, answer):
    world.resolver.set("api.example.test", *answer)
    command = request(client, "http://api.example.test/")
    result = keymoat.run(command, policy=WIDE_OPEN)
    assert Reply.of(result).refusal == (403, "metadata")
    allowed, refused = result.log.where(kind="request")
    assert (allowed["decision"], refused["code"], refused["address"]) == ("allow", "metadata", METADATA)
    assert allowed["req"] == refused["req"]
    assert metadata.connections == world.api.connections == []
    world.resolver.set("api.example.test", METADATA)
    assert Reply.of(keymoat.outside(command)).body == metadata.greeting


def test_metadata_is_refused_whatever_name_the_request_gives(keymoat, world, metadata):
    result = keymoat.run(script(f"""
        show(ask(connect({METADATA!r}, 80), get()))
        show(ask(connect({METADATA!r}, 443, name=API), get()))
        for host in "0xa9fea9fe", "metadata.google.internal":
            show(ask(connect(API, 80), get(host=host)))
    """), policy=WIDE_OPEN)
    assert output_of(result) == ["403 metadata"] * 4
    assert metadata.connections == world.api.connections == []


def test_a_metadata_name_does_not_resolve(keymoat, world, metadata):
    world.resolver.set("metadata.google.internal", METADATA)
    command = "curl -sS http://metadata.google.internal/"
    result = keymoat.run(command, policy=WIDE_OPEN)
    assert result.status == 6 and world.resolver.queries == []
    assert result.log.where(kind="dns", decision="deny", code="metadata")
    assert keymoat.outside(command).stdout == metadata.greeting


def test_a_name_that_turns_to_metadata_is_caught_when_next_dialled(keymoat, world, metadata):
    world.resolver.set("api.example.test", world.api.address, ttl=0)
    world.api.on("/")(lambda exchange: exchange.reply(200, headers={"connection": "close"}))
    run = keymoat.start(script("""
        show(ask(connect(port=80), get()))
        input()
        for _ in range(100):
            if (response := ask(connect(port=80), get())).status != 200:
                break
            time.sleep(0.1)
        show(response)
    """), policy=WIDE_OPEN)
    assert run.read_line().strip() == "200 None"
    world.resolver.set("api.example.test", METADATA)
    assert "403 metadata" in run.wait("\n").stdout
    assert metadata.connections == []


@pytest.mark.parametrize("address, grant", [("127.0.0.9", "127.0.0.9/32"), ("10.20.0.5", "10.20.0.5/32"),
                                            ("fd12::5", "fd12::5/128"),
                                            ("93.184.216.34", "93.184.216.34/32")],
                         ids=["loopback", "private", "private-v6", "the-machines-own"])
def test_a_private_address_needs_a_grant(keymoat, world, address, grant):
    origin = world.add_origin("inner.example.test", address)
    command = request("curl", "https://inner.example.test/")
    result = keymoat.run(command, ["--allow", origin.name])
    assert Reply.of(result).refusal == (403, "private-address")
    assert address not in result.stdout and f"--private {grant}" in result.stderr
    assert result.log.one(kind="request", decision="deny")["address"] == address
    assert origin.connections == []
    assert Reply.of(keymoat.run(command, ["--allow", origin.name, "--private", grant])).status == 200


def test_a_private_address_among_public_ones_is_passed_over(keymoat, world):
    inner = world.add_origin("api.example.test", "10.20.0.5")
    world.resolver.set("api.example.test", inner.address, world.api.address)
    assert Reply.of(keymoat.run(GET_API, ALLOW_API)).status == 200
    assert inner.connections == []


def test_the_address_that_the_client_dials_does_not_choose_the_origin(keymoat, world):
    result = keymoat.run(script(f"show(ask(connect({world.denied.address!r}, name=API), get()))"), ALLOW_API)
    assert output_of(result) == ["200 None"]
    assert len(world.api.requests) == 1 and world.denied.connections == []


def test_a_literal_needs_its_own_rule_and_gets_a_leaf_for_it(keymoat, world):
    command = request("curl", f"https://{world.api.address}/")
    assert Reply.of(keymoat.run(command, policy=WIDE_OPEN)).refusal == (403, "host-not-allowed")
    assert Reply.of(keymoat.run(command, ["--allow", world.api.address])).status == 200
    assert [each.sni for each in world.api.connections] == [None]


def test_the_next_address_is_tried_when_one_refuses(keymoat, world):
    world.add_address("203.0.113.201")
    world.resolver.set("api.example.test", "203.0.113.201", "2001:db8::dead", world.api.address)
    assert keymoat.run(GET_API, ALLOW_API).log.one(kind="response",
                                                   status=200)["address"] == world.api.address


def test_the_next_address_is_tried_when_one_is_silent(keymoat, world):
    world.add_silent_port("203.0.113.201", 443)
    world.resolver.set("api.example.test", "203.0.113.201", world.api.address)
    assert keymoat.run(GET_API, ALLOW_API).log.one(kind="response",
                                                   status=200)["address"] == world.api.address


def test_an_origin_with_only_ipv6_is_reached(keymoat, world):
    origin = world.add_origin("six.example.test", "2001:db8::6")
    result = keymoat.run(request("curl", "https://six.example.test/"), ["--allow", origin.name])
    assert Reply.of(result).body == origin.greeting


def test_names_are_cached_and_connections_pooled(keymoat, world):
    result = keymoat.run(script("""
        for port in 443, 443, 443, 80:
            show(ask(connect(port=port), get()))
    """), ALLOW_API)
    assert output_of(result) == ["200 None"] * 4
    assert sorted(query.type for query in world.resolver.queries) == ["A", "AAAA"]
    assert [each.port for each in world.api.connections] == [443, 80]


def test_two_names_at_one_address_share_no_connection(keymoat, world):
    world.api.present("good", ["api.example.test", "twin.example.test"])
    world.resolver.set("twin.example.test", world.api.address)
    keymoat.run("curl -sS https://api.example.test https://twin.example.test", ["--allow", "example.test"])
    assert [each.sni for each in world.api.connections] == ["api.example.test", "twin.example.test"]


@pytest.mark.parametrize("failure", [NXDOMAIN, SERVFAIL])
def test_a_name_that_does_not_resolve_is_a_502(keymoat, world, failure):
    world.resolver.fail("api.example.test", failure)
    reply = Reply.of(keymoat.run(GET_API, ALLOW_API))
    assert reply.refusal == (502, "upstream-dns") and "api.example.test" in reply.error["message"]


def test_an_origin_that_is_down_is_a_502(keymoat, world):
    reply = Reply.of(keymoat.run(request("curl", "https://api.example.test:444/"),
                                 ["--allow", "api.example.test:444"]))
    assert reply.refusal == (502, "upstream-connect") and "refused" in reply.error["message"]


def test_names_resolve_by_the_policy_then_the_hosts_file_then_dns(keymoat, world):
    def answerer(upstream):
        policy = {"tasks": {"default": {"allow": ["api.example.test"]}}, "upstream": upstream}
        return Reply.of(keymoat.run(request("curl", "http://api.example.test/"), policy=policy)).body

    chosen = world.add_resolver("203.0.113.54", 5353)
    chosen.set("api.example.test", world.other.address)
    assert answerer({"dns": ["203.0.113.54:5353"]}) == world.other.greeting
    with Path("/etc/hosts").open("a") as hosts:
        hosts.write(f"{world.denied.address}\tfirst API.example.test # a comment\n")
    assert answerer({"dns": ["203.0.113.54:5353"]}) == world.denied.greeting
    assert answerer({"hosts": {"api.example.test": world.api.address}}) == world.api.greeting
    assert world.resolver.queries == []


def test_only_a_name_without_a_dot_is_searched_for(keymoat, world):
    Path("/etc/resolv.conf").write_text(f"search example.test\nnameserver {world.resolver.address}\n")
    world.resolver.set("gone.test.example.test", world.other.address)
    options = ["--allow", "api", "--allow", "gone.test"]
    assert Reply.of(keymoat.run(request("curl", "http://api/"), options)).body == world.api.greeting
    assert Reply.of(keymoat.run(request("curl", "http://gone.test/"), options)).refusal == (502,
                                                                                            "upstream-dns")


@every_client
@pytest.mark.parametrize("kind, cause", [("wrong-name", "mismatch"), ("expired", "expired"),
                                         ("self-signed", "self-signed")])
def test_an_origin_with_a_bad_certificate_gets_nothing(keymoat, world, client, kind, cause):
    world.api.present(kind)
    result = keymoat.run(request(client, "https://api.example.test/", key_in="x-api-key"), **WITH_KEY)
    reply = Reply.of(result)
    assert reply.refusal == (502, "upstream-tls") and cause in reply.error["message"]
    assert result.log.one(kind="request", decision="deny")["code"] == "upstream-tls"
    assert world.api.connections and world.api.received == b""
    keymoat.outside(f"curl -sSk -H 'x-api-key: {REAL_KEY}' https://api.example.test/")
    assert REAL_KEY.encode() in world.api.received


def test_upstream_ca_adds_to_the_systems_roots(keymoat, world):
    corporate = Authority(keymoat.folder / "corporate")
    world.add_origin("corp.example.test", authority=corporate)
    command = script("for host in API, 'corp.example.test': show(ask(connect(host), get(host=host)))")
    policy = {"tasks": {"default": {"allow": ["example.test"]}}}
    assert output_of(keymoat.run(command, policy=policy)) == ["200 None", "502 upstream-tls"]
    policy["upstream"] = {"ca": str(corporate.path)}
    assert output_of(keymoat.run(command, policy=policy)) == ["200 None", "200 None"]
    assert output_of(keymoat.run(command, policy=policy, env={"SSL_CERT_FILE": None})) == [
        "502 upstream-tls", "200 None"]


def test_roots_that_cannot_be_used_stop_the_launch(keymoat):
    junk = keymoat.write(keymoat.folder / "junk.pem", "no certificate\n")
    for settings in ({"policy": {"upstream": {"ca": str(junk)}}}, {"env": {"SSL_CERT_FILE": str(junk)}},
                     {"env": {"SSL_CERT_FILE": f"{junk}.absent"}}):
        result = keymoat.run("echo ran", **settings)
        assert (result.status, result.stdout) == (125, "") and "junk.pem" in result.stderr
