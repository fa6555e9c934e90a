"""`registry` rules against mock registries. The unit tests go through names, paths and documents."""

import gzip
import json

from harness.clients import REAL_KEY
from harness.court import Court
from harness.inside import Inside
from harness.registries import OLD, SIMPLE_JSON, hours_ago
from harness.world import API, OTHER
from test_run_sockets import listed

REFUSED = (403, "package-not-allowed")
NPM = {"type": "npm", "path": "/npm", "min_age": "2d", "deny": ["left-pad"]}
PYPI = {"type": "pypi", "min_age": "2d"}


def task_of(registry, *others, **task):
    return {"secrets": ["KEY"], "allow": [{"host": API, "registry": registry}, *others], **task}


def policy_of(registry, *others, **task):
    return {"secrets": {"KEY": {"hosts": [API]}}, "tasks": {"default": task_of(registry, *others, **task)}}


def inside_of(keymoat, *arguments, **task):
    return Inside(keymoat, policy=policy_of(*arguments, **task), options=[])


def packument(times, **others):
    return {"versions": {version: {"version": version} for version in times},
            "time": {version: time for version, time in times.items() if time},
            "dist-tags": {"latest": list(times)[-1]}, **others}


def serve(origin, path, document, headers=()):
    text = document if isinstance(document, str) else json.dumps(document)
    body = gzip.compress(text.encode(), 1)
    fields = {"content-encoding": "gzip", "etag": '"1"', "cache-control": "max-age=300", **dict(headers)}
    origin.on(path)(lambda exchange: exchange.reply(200, body, fields))


def redirect(origin, path, location):
    origin.on(path)(lambda exchange: exchange.reply(302, b"", {"location": location}))


def paths(origin):
    return [request.path for request in origin.requests]


def test_new_versions_vanish_from_a_page_that_is_never_cached_and_still_scrubbed(keymoat, world, connect):
    times = {"1.0.0": OLD, "1.1.0": None, "2.0.0": hours_ago(1)}
    serve(world.api, "/npm/@acme%2fui", packument(times, readme=REAL_KEY + "x" * 600_000))
    with inside_of(keymoat, NPM) as inside:
        client = connect(inside)
        page = client.ask("/npm/@acme%2fui?write=true", headers={
            "authorization": f"Bearer {inside.key}", "accept": "application/vnd.npm.install-v1+json",
            "if-none-match": '"1"', "range": "bytes=0-9", "x-forwarded-host": OTHER})
        assert json.loads(page.body) == packument({"1.0.0": OLD}, readme=inside.key + "x" * 600_000)
        assert (page.headers["cache-control"], page.headers["etag"]) == ("no-store", None)
        assert "@acme/ui@2.0.0 is too new" in page.headers["npm-notice"]
        assert json.loads(client.ask("/npm/@acme/ui/latest").body) == {"version": "1.0.0"}
        assert client.ask("/npm/@acme/ui/2.0.0").refusal == REFUSED
    sent = world.api.requests[0]
    assert sent.target == "/npm/@acme%2fui"
    assert {name.lower(): value for name, value in sent.headers.items() if name.lower() != "host"} == {
        "authorization": f"Bearer {REAL_KEY}", "accept": "application/json", "accept-encoding": "gzip"}


def test_a_download_is_checked_with_the_clients_key_even_beside_a_broader_rule(keymoat, world):
    serve(world.api, "/npm/a", packument({"1.0.0": OLD, "1.1.0": None, "2.0.0": hours_ago(47)}))
    serve(world.api, "/npm/fresh", packument({"1.0.0": hours_ago(1)}))
    serve(world.api, "/npm/cut", '{"versions": {')
    world.api.on("/npm/gone")(lambda exchange: exchange.reply(404))
    with inside_of(keymoat, NPM, API) as inside:
        def ask(path, method="GET", **headers):
            return inside.http1().ask(path, method, {"authorization": f"Bearer {inside.key}", **headers})

        assert b"a@2.0.0 is too new" in ask("/npm/a/-/a-2.0.0.tgz").body
        assert ask("/npm/a/-/a-1.0.0.tgz").status == ask("/elsewhere", "DELETE").status == 200
        for path in ("a/-/a-1.1.0.tgz", "a/-/a-9.0.0.tgz", "gone/-/gone-1.0.0.tgz", "left-pad", "fresh",
                     "/a/-/a-2.0.0.tgz", "a/-/left-pad-1.0.0.tgz"):
            assert ask(f"/npm/{path}").refusal == REFUSED, path
        for path in ("/npm/cut", "/npm/cut/-/cut-1.0.0.tgz"):
            assert ask(path).refusal == (502, "upstream-protocol")
        assert ask("/npm/a", "DELETE").refusal == REFUSED
        assert ask("/npm/a", **{"x-http-method-override": "PUT"}).refusal == REFUSED
        assert inside.http1().ask("/npm/a", "GET", body=b"data").refusal == REFUSED
        log = inside.finish()
    assert [path for path in paths(world.api) if "/-/" in path] == ["/npm/a/-/a-1.0.0.tgz"]
    assert paths(world.api)[:3] == ["/npm/a", "/npm/a/-/a-1.0.0.tgz", "/elsewhere"]
    assert {request.headers["authorization"] for request in world.api.requests} == {f"Bearer {REAL_KEY}"}
    assert log.where(kind="fetch", path="/npm/a")[0]["secrets"] == ["KEY"]
    assert [each["decision"] for each in log.where(kind="request", req=1)] == ["allow", "deny"]


def test_more_downloads_than_lookups_at_a_time_all_get_their_turn(keymoat, world):
    serve(world.api, "*", packument({"1.0.0": OLD}))
    with inside_of(keymoat, NPM) as inside:
        client = inside.http2()
        calls = [client.send(f"/npm/p{number}/-/p{number}-1.0.0.tgz") for number in range(24)]
        assert {call.response().status for call in calls} == {200}
    assert len(world.api.requests) == 48


def test_a_lookups_connection_is_charged_to_the_run(keymoat, world):
    def memory_after_16_downloads(prefix):
        for number in range(16):
            client.send(f"/npm/{prefix}{number}/-/{prefix}{number}-1.0.0.tgz")
        assert client.ask("/npm/left-pad").refusal == REFUSED
        world.api.wait_for(lambda: len(world.api.requests) == 16)
        return memory()

    def memory():
        return listed(keymoat)[0]["proxy_memory"]

    world.api.on("*")(lambda exchange: exchange.stall())
    with inside_of(keymoat, NPM) as inside:
        client = inside.http2()
        assert client.ask("/npm/left-pad").refusal == REFUSED
        idle, asking, queued = memory(), memory_after_16_downloads("a"), memory_after_16_downloads("b")
        assert (asking - idle) - (queued - asking) > 16 * (12 << 10)  # TLS alone counts for 16 KiB


def test_a_page_that_decompresses_past_the_limit_is_refused_and_the_run_goes_on(keymoat, world):
    endless = gzip.compress(b" " * (1 << 20)) * 1000
    world.api.on("/npm/a")(lambda exchange: exchange.reply(200, endless, {"content-encoding": "gzip"}))
    serve(world.api, "/npm/b", packument({"1.0.0": OLD}))
    with inside_of(keymoat, NPM) as inside:
        assert b"over the limit of 64 MiB" in inside.http1().ask("/npm/a").body
        assert inside.http1().ask("/npm/b").status == 200


def test_a_redirect_is_followed_to_that_url_alone(keymoat, world):
    serve(world.api, "/npm/a", packument({"1.0.0": OLD, "1.0.1": OLD, "1.0.2": OLD, "2.0.0": hours_ago(1)}))
    redirect(world.api, "/npm/a/-/a-1.0.0.tgz", f"https://{OTHER}/blob?signed=1")
    redirect(world.api, "/npm/a/-/a-1.0.1.tgz", "../../blobs/ab/cd")
    redirect(world.api, "/npm/a/-/a-1.0.2.tgz", "a-2.0.0.tgz")
    with inside_of(keymoat, NPM) as inside:
        assert inside.http1(OTHER).ask("/blob?signed=1").refusal == (403, "host-not-allowed")
        assert inside.http1().ask("/npm/blobs/ab/cd").refusal == REFUSED
        assert [inside.http1().ask(f"/npm/a/-/a-1.0.{patch}.tgz").status for patch in range(3)] == [302] * 3
        assert inside.http1(OTHER).ask("/blob?signed=1").status == 200
        assert inside.http1().ask("/npm/blobs/ab/cd").status == 200
        assert inside.http1().ask("/npm/a/-/a-2.0.0.tgz").refusal == REFUSED
        assert inside.http1(OTHER).ask("/blob?signed=2").refusal == (403, "host-not-allowed")
        assert inside.http1(OTHER).ask("/blob?signed=1", "DELETE").refusal == REFUSED
    assert [request.target for request in world.other.requests] == ["/blob?signed=1"]


def file_of(url, time):
    return {"filename": url.rpartition("/")[2], "url": url, "hashes": {"sha256": "ab"}, "upload-time": time}


def test_only_the_files_that_the_index_lists_are_reached_on_another_host(keymoat, world):
    old, new, local = f"https://{OTHER}/f/a_b-1.0.tar.gz", f"https://{OTHER}/f/a_b-2.0.tar.gz", "local.test"
    world.resolver.set(local, "127.0.0.1")
    barred = [file_of(f"https://{host}/a_b-0.1.zip", OLD) for host in (world.denied.name, local)]
    files = [file_of(old, OLD), *barred, file_of(new, hours_ago(1)), file_of("/f/evil-1.0.zip", OLD)]
    serve(world.api, "/simple/a-b/", {"files": files, "versions": ["0.1", "1.0", "2.0"]})
    with inside_of(keymoat, PYPI, deny=[world.denied.name]) as inside:
        page = inside.http1().ask("/simple/a-b/", headers={"accept": SIMPLE_JSON})
        assert json.loads(page.body) == {"files": files[:3], "versions": ["0.1", "1.0"]}
        html = inside.http1().ask("/simple/a-b/").body.decode()
        assert f'href="{old}#sha256=ab"' in html and new not in html
        other = inside.http1(OTHER)
        assert other.ask("/f/a_b-1.0.tar.gz").status == other.ask("/f/a_b-1.0.tar.gz.metadata").status == 200
        for path in ("/f/a_b-2.0.tar.gz", "/f/a_b-2.0.tar.gz.metadata", "/data/a_b-1.0.tar.gz",
                     "/f/a_b-1.0.tar.gz?data"):
            assert other.ask(path).refusal == REFUSED, path
        assert other.ask("/data").refusal == (403, "host-not-allowed")
        assert other.ask("/f/a_b-1.0.tar.gz", headers={"x-api-key": inside.key}).refusal == (
            403, "host-not-allowed")
        assert inside.http1(world.denied.name).ask("/a_b-0.1.zip").refusal == (403, "denied-by-rule")
        assert inside.http1(local).ask("/a_b-0.1.zip").refusal == (403, "private-address")
        log = inside.finish()
    assert paths(world.other) == ["/f/a_b-1.0.tar.gz", "/f/a_b-1.0.tar.gz.metadata"]
    assert world.denied.connections == []
    assert log.one(kind="alert")["host"] == OTHER
    assert log.one(kind="dns", host=OTHER)["decision"] == "allow"


def test_a_named_file_host_needs_no_page_first_and_html_gets_its_dates_from_the_api(keymoat, world):
    times = {"a-1.0.zip": OLD, "a-2.0.zip": hours_ago(1)}
    serve(world.api, "/simple/a/", "".join(f'<a href="//{OTHER}/{name}">{name}</a>' for name in times))
    serve(world.api, "/pypi/a/json", {"releases": {name[2:5]: [{"filename": name, "upload_time": time}]
                                                   for name, time in times.items()}})
    serve(world.api, "/simple/b/", '<a href="b-1.0.zip">')
    world.api.on("/pypi/b/json")(lambda exchange: exchange.reply(404))
    with inside_of(keymoat, {**PYPI, "files": OTHER}) as inside:
        assert inside.http1(OTHER).ask("/a-2.0.zip", headers={"authorization": "theirs"}).refusal == REFUSED
        assert inside.http1(OTHER).ask("/a-1.0.zip").status == 200
        page = json.loads(inside.http1().ask("/simple/a/", headers={"accept": SIMPLE_JSON}).body)
        assert [each["filename"] for each in page["files"]] == ["a-1.0.zip"]
        assert b"b-1.0.zip has no date" in inside.http1().ask("/simple/b/").body
    assert paths(world.other) == ["/a-1.0.zip"]
    assert b"theirs" not in world.api.received


def test_the_summary_names_each_package_and_after_a_failure_what_was_hidden(keymoat, world):
    serve(world.api, "/npm/a", packument({"1.0.0": OLD, "2.0.0": hours_ago(1)}))
    policy = policy_of({**NPM, "deny": ["bad-*"]})
    fetch = f"curl -s https://{API}/npm/a https://{API}/npm/bad-1 https://{API}/npm/bad-2"
    passed, failed = (keymoat.run(fetch + end, policy=policy, env={"KEY": REAL_KEY})
                      for end in ("", "; false"))
    assert "bad-1 is on the deny list" in passed.stderr and "bad-2 is on the deny list" in passed.stderr
    assert "hidden" not in passed.stderr and "hidden: a@2.0.0 is too new" in failed.stderr
    answer = keymoat.cli("explain", "GET", f"https://{API}/npm/bad-1", policy=policy)
    assert answer.status == 1 and "deny list" in answer.stdout


def test_only_pip_gets_a_200_and_only_for_a_page(keymoat, world):
    with inside_of(keymoat, {**PYPI, "deny": ["a"]}) as inside:
        def ask(agent, path="/simple/a/", accept="text/html", host=API):
            answer = inside.http1(host).ask(path, headers={"user-agent": agent, "accept": accept})
            assert answer.headers["x-keymoat-code"]
            return answer

        page = ask("pip/23.0")
        assert page.status == 200 and page.headers["content-type"].startswith("text/plain; refused=")
        others = [ask("uv/0.9"), ask("pip/23.0", accept="*/*"), ask("pip/23.0", "/a-1.0.zip"),
                  ask("pip/23.0", host=OTHER)]
        assert [(each.status, json.loads(each.body)["error"]["type"]) for each in others] == [
            (403, "keymoat_denied")] * 4
        for_npm = ask("npm/9.2.0")
        assert for_npm.status == 403 and json.loads(for_npm.body)["error"].startswith("keymoat: the package")
    assert world.api.connections == []


def test_a_reload_cuts_a_request_only_for_a_longer_age(keymoat, world):
    world.api.on("*")(lambda exchange: exchange.stall())
    server = keymoat.serve(policy_of(NPM), env={"KEY": REAL_KEY})
    with Inside(server) as inside:
        page, download = (inside.http1().send(path) for path in ("/npm/a", "/npm/b/-/b-1.0.0.tgz"))
        world.api.wait_for(lambda: len(world.api.requests) == 2)
        assert server.reload(policy_of({**NPM, "min_age": "1d", "deny": ["b"]}))
        assert b"b is on the deny list" in download.response().body
        assert server.reload(policy_of({**NPM, "min_age": "3d"}))
        assert b"now has a longer min_age" in page.response().body
    assert sorted(paths(world.api)) == ["/npm/a", "/npm/b"]


def test_a_page_is_filtered_behind_the_judge(keymoat, world):
    serve(world.api, "/npm/a", packument({"1.0.0": OLD, "2.0.0": hours_ago(1)}))
    with Court(keymoat) as court:
        inside = court.inside(court.policy(task_of(NPM, judge=True)))
        page = inside.http1().ask("/npm/a", headers={"x-api-key": inside.key, "if-none-match": '"1"'})
        assert json.loads(page.body) == packument({"1.0.0": OLD})
        assert inside.http1().ask("/npm/a/-/a-2.0.0.tgz").refusal == REFUSED
    assert len(court.judge.cases) == 1
    assert world.api.requests[0].headers["x-api-key"] == REAL_KEY
