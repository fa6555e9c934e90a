"""keymoat report: its file, its options, and real logs. The page has unit tests, and some in Chromium."""

import re

from harness.signing import SigningKey, rechain

API = "api.example.test"
KEY = "made-up-real-key-0123456789abcdef"


def text_of(page):
    return " ".join(re.sub(r"<[^>]*>", " ", page.split("<body")[1].split("<script>")[0]).split())


def test_a_signed_run_is_drawn_and_only_its_key_makes_it_whole(keymoat, world):
    key = SigningKey(keymoat)
    policy = {"audit": {"sign": str(key.private)}, "secrets": {"KEY": {"hosts": [API]}},
              "tasks": {"default": {"secrets": ["KEY"], "allow": [API],
                                    "caps": {"wall": "5m", "requests": 40, "upload": "1M"}}}}
    run = keymoat.run(f'curl -s -d 12345 -H "x-api-key: $KEY" https://{API}/ https://denied.example.test/',
                      policy=policy, env={"KEY": KEY}, audit=None)
    assert run.log.one(kind="run")["caps"] == {"requests": "40", "upload": "1M"}

    result = keymoat.cli("report", "--key", key.public, "-o", "report.html")
    assert (result.status, result.stdout) == (0, "") and "Whole and signed" in result.stderr, result
    page = keymoat.project / "report.html"
    assert page.stat().st_mode & 0o777 == 0o600
    text = text_of(page.read_text())
    for part in ("What left 1 request 5 B sent", "What was stopped 1 request", "Alerts 1 alert",
                 f"KEY {API} default 1 5 B 0", "of 5 min", "Requests allowed 1 of 40", "5 B of 1.0 MiB"):
        assert part in text

    def state(lines, *options):
        result = keymoat.cli("report", "-", *options, input="".join(lines).encode())
        assert result.status == 0, result
        return re.search("id=state>([^<]*)", result.stdout)[1]

    lines = run.log.text.splitlines(keepends=True)
    forged = rechain([line for line in lines if '"deny"' not in line])
    assert state(forged) == "Signatures unchecked"
    assert state(forged, "--key", key.public, "--host", API) == "Not verified"
    assert state(lines[:-1], "--key", key.public, "--allow-open") == "Unfinished"
    assert state(lines[1:], "--key", key.public, "--allow-partial") == "Incomplete"


def test_no_file_is_lost_and_no_page_lacks_a_log(keymoat):
    record = '{"v":1,"seq":1,"time":"2026-01-01T10:00:00.000Z","run":"a","task":"t","kind":"run"}\n'
    log, old = keymoat.write("audit.jsonl", record), keymoat.write("old.html", "old")
    for arguments, reason in [(["-o", old], "--force replaces it"),
                              (["-o", log, "--force"], "is an audit log"),
                              (["missing.jsonl", "-o", "new.html"], "missing.jsonl"),
                              (["--key", "missing.pub", "-o", "new.html"], "missing.pub"),
                              (["--since", "soon", "-o", "new.html"], "--since needs")]:
        result = keymoat.cli("report", log, *arguments)
        assert result.status == 2 and reason in result.stderr, result
    assert {path.name: path.read_text() for path in keymoat.project.iterdir()} == {
        "audit.jsonl": record, "old.html": "old"}
    assert keymoat.cli("report", log, "-o", old, "--force").status == 0
    assert "1 record of 1 run" in old.read_text()
