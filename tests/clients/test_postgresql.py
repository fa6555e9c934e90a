"""psql reaches PostgreSQL through a `protocol: tcp` rule."""

from pathlib import Path

import pytest

from clients.hosts import ADDRESS, NAME
from harness.clients import output_of

PASSWORD = "made-up-password"
RULE = {"host": NAME, "ports": [5432], "protocol": "tcp"}
ROWS = 100_000
SESSION = f"""
select ssl from pg_stat_ssl where pid = pg_backend_pid();
create table numbers (n int);
\\copy numbers from program 'seq {ROWS}'
select n from numbers order by n;
"""


@pytest.fixture
def ask_locally(host):
    """Starts a server of the test's own, and gives a way to query it over its Unix socket."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin/initdb")).parent
    workplace = host.workplace
    leaf = workplace.write("leaf.pem", host.leaf.read_bytes(), mode=0o600)
    output_of(workplace.outside([programs / "initdb", "--no-sync", "--username=agent", "--pgdata=data",
                                 "--pwfile", workplace.write("password", PASSWORD)]))
    workplace.write("data/pg_hba.conf", "local all all trust\nhost all all all scram-sha-256\n")
    host.start_server([programs / "postgres", "-D", "data", "-F", "-h", ADDRESS, "-k", host.folder,
                       "--ssl=on", f"--ssl_cert_file={leaf}", f"--ssl_key_file={leaf}",
                       "--dynamic_shared_memory_type=mmap"], "ready to accept connections")
    return lambda query: output_of(workplace.outside(
        ["psql", "-XAt", "-h", host.folder, "-U", "agent", "-c", query, "postgres"]))


def psql(sslmode):
    return ["psql", "-XAtq", f"postgresql://agent:{PASSWORD}@{NAME}/postgres?sslmode={sslmode}"]


@pytest.mark.parametrize("sslmode, uses_tls", [("disable", "f"), ("require&channel_binding=require", "t")],
                         ids=["plain", "tls"])
def test_psql_writes_and_reads_a_table(keymoat, ask_locally, sslmode, uses_tls):
    result = keymoat.run(psql(sslmode), input=SESSION, policy={"tasks": {"default": {"allow": [RULE]}}})
    assert output_of(result) == [uses_tls, *map(str, range(1, ROWS + 1))]
    assert ask_locally("select count(*) from numbers") == [str(ROWS)]
    relayed = result.log.one(kind="close")
    assert relayed["sent"] > ROWS and relayed["received"] > ROWS


def test_a_rule_for_http_does_not_let_psql_through(keymoat, ask_locally):
    tables = "select count(*) from pg_tables where tablename = 'numbers'"
    result = keymoat.run(psql("disable"), ["--allow", f"{NAME}:5432"], input=SESSION)
    assert result.status == 2 and result.log.one(kind="connect")["code"] == "protocol-not-allowed"
    assert ask_locally(tables) == ["0"]
    output_of(keymoat.outside(psql("disable"), input=SESSION))
    assert ask_locally(tables) == ["1"]
