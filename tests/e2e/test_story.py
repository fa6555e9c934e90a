"""What ties a run's records together: its tool, and the process behind each connection."""

import pytest

from harness.clients import REAL_KEY, output_of, script
from test_relay import DB, TCP, policy_of, serve  # noqa: F401 (a fixture)

API = "api.example.test"
TOOLS = {"tasks": {"default": {"allow": [API], "tools": {"fetch": {}}}}}
TRIES = 5  # on a loaded machine an answer may come too late


def test_every_record_names_the_tool(keymoat):
    result = keymoat.run(["curl", f"https://{API}/"], ["--tool", "fetch"], policy=TOOLS)
    assert result.status == 0 and result.log.where(tool="fetch") == result.log
    assert keymoat.cli("log", "verify", *result.log_paths).status == 0


@pytest.mark.parametrize("options", [[], ["--tool", "other"]], ids=["missing", "unknown"])
def test_a_run_without_a_scope_is_denied_on_record(keymoat, options):
    key = keymoat.write(keymoat.home / "key", REAL_KEY)
    policy = {**TOOLS, "secrets": {"KEY": {"hosts": [API], "from": f"file:{key}"}}}
    result = keymoat.run(["echo", REAL_KEY], options, policy=policy)
    assert (result.status, result.stdout) == (126, "") and "fetch" in result.stderr
    assert [record["kind"] for record in result.log] == ["run", "exec", "exit"]
    result.log.one(decision="deny", code="no-scope", tool=options[1] if options else None)
    result.log.one(status=126, cause="denied")
    assert REAL_KEY not in result.log.text and keymoat.cli("log", "verify", *result.log_paths).status == 0


@pytest.mark.both_users
def test_a_connection_names_the_process_that_opened_it(keymoat, serve):  # noqa: F811
    serve(lambda sock: sock.sendall(b"hello\n"))
    result = keymoat.run(["bash", "-c", f"""
        for i in $(seq {TRIES}); do
            curl -s https://{API}/; sh -c 'curl -s http://denied.example.test/; :'; read </dev/tcp/{DB}/5432
        done"""], policy=policy_of(API, TCP))
    programs = {record["pid"]: record["program"] for record in result.log.where(kind="exec")}
    named = [record for record in result.log if "conn" in record and "pid" in record]
    assert all(programs[record["pid"]] == record["program"] for record in named)
    assert {(record["kind"], record.get("host"), record["program"].split("/")[-1]) for record in named} == {
        *((kind, host, "curl") for kind in ("connect", "request") for host in (API, "denied.example.test")),
        ("response", None, "curl"), ("connect", DB, "bash"), ("close", None, "bash")}


def test_an_owner_is_not_mistaken_for_the_last_one_that_used_the_same_descriptor(keymoat):
    result = keymoat.run(script(f"""
        def connect_often():
            held = [connect() for _ in range(20)]
            for sock in held + [connect() for _ in range(3)]:
                ask(sock, get())
                sock.close()

        for _ in range({TRIES}):
            connect_often()
            if os.fork() == 0:
                connect_often()
                os._exit(0)
            os.wait()
    """), ["--allow", API])
    [parent] = result.log.where(kind="exec")[-1:]
    owners = [(record["conn"], record.get("pid")) for record in result.log.where(kind="response")]
    named = [(number // 23 % 2 == 0, pid == parent["pid"]) for number, (_, pid) in enumerate(sorted(owners))
             if pid]
    assert len(owners) == TRIES * 46 and set(named) == {(True, True), (False, False)}


@pytest.mark.parametrize("address", ["2001:db8::1", "::ffff:203.0.113.99"])
def test_the_owner_of_an_ipv6_socket_is_found(keymoat, address):
    result = keymoat.run(script(f"""
        for _ in range({TRIES}):
            ask(connect({address!r}, 80), get())
    """))
    assert any("python" in record.get("program", "") for record in result.log.where(kind="connect"))


def test_a_flood_of_descriptors_costs_the_name_and_not_the_request(keymoat):
    result = keymoat.run(script("""
        import resource
        resource.setrlimit(resource.RLIMIT_NOFILE, (10000, 10000))
        held = [os.dup(0) for _ in range(9000)]
        show(ask(connect(), get()))
    """), ["--allow", API])
    assert output_of(result) == ["200 None"] and "pid" not in result.log.one(kind="response")
