"""How far a registry's links, its redirects and keymoat's own requests for dates can be made to lead."""

from e2e.test_registry_rules import (NPM, OLD, PYPI, REFUSED, file_of, hours_ago, inside_of, packument, paths,
                                     policy_of, redirect, serve)
from harness.approvals import Operator
from harness.clients import REAL_KEY
from harness.inside import Inside
from harness.world import API, DENIED, OTHER

NO_HOST = (403, "host-not-allowed")


def link_to(world, *hosts):
    """Version 1 of the project `a` is on the first host, and so on."""
    files = [file_of(f"https://{host}/a-{number}.zip", OLD) for number, host in enumerate(hosts, 1)]
    serve(world.api, "/simple/a/", {"files": files})


def test_a_host_that_was_only_linked_to_opens_no_other(keymoat, world):
    inner = world.add_origin("inner.example.test", "10.1.2.3")
    link_to(world, OTHER, OTHER, API)
    redirect(world.other, "/a-1.zip", f"https://{inner.name}/admin")
    redirect(world.other, "/a-2.zip", f"https://{API}/tokens")
    redirect(world.api, "/a-3.zip", f"https://{inner.name}/blob")
    with inside_of(keymoat, PYPI, private=["10.0.0.0/8"]) as inside:
        assert inside.http1().ask("/simple/a/").status == 200
        assert [inside.http1(OTHER).ask(path).status for path in ("/a-1.zip", "/a-2.zip")] == [302, 302]
        assert inside.http1(inner.name).ask("/admin").refusal == NO_HOST
        assert inside.http1().ask("/tokens", headers={"x-api-key": inside.key}).refusal == REFUSED
        assert inner.name not in world.resolver.names
        assert inside.http1().ask("/a-3.zip").status == 302
        assert inside.http1(inner.name).ask("/blob").status == 200
    assert paths(inner) == ["/blob"] and "/tokens" not in paths(world.api)


def test_with_files_a_link_opens_no_other_host(keymoat, world):
    link_to(world, OTHER, DENIED, OTHER, OTHER)
    redirect(world.other, "/a-3.zip", f"https://{DENIED}/blob")
    redirect(world.other, "/a-4.zip", "/blob")
    with inside_of(keymoat, {**PYPI, "files": OTHER}) as inside:
        assert inside.http1().ask("/simple/a/").status == 200
        asked = ("/a-1.zip", "/a-3.zip", "/a-4.zip", "/blob")
        assert [inside.http1(OTHER).ask(path).status for path in asked] == [200, 302, 302, 200]
        assert [inside.http1(DENIED).ask(path).refusal for path in ("/a-2.zip", "/blob")] == [NO_HOST] * 2
    assert world.denied.connections == []
    assert DENIED not in world.resolver.names


def test_a_link_takes_no_key_where_no_rule_would(keymoat, world):
    link_to(world, OTHER, DENIED)
    policy = policy_of(PYPI, {"host": DENIED, "paths": ["/a-*"]})
    policy["secrets"]["KEY"]["hosts"] += [OTHER, DENIED]
    with Inside(keymoat, policy=policy, options=[]) as inside:
        key = {"x-api-key": inside.key}
        assert inside.http1().ask("/simple/a/").status == 200
        assert inside.http1(OTHER).ask("/a-1.zip", headers=key).refusal == NO_HOST
        assert inside.http1(OTHER).ask("/a-1.zip").status == 200
        assert inside.http1(DENIED).ask("/a-2.zip", headers=key).status == 200
    assert REAL_KEY.encode() not in world.other.received and REAL_KEY.encode() in world.denied.received


def test_a_redirect_to_another_registry_gets_its_date_from_that_one(keymoat, world):
    serve(world.api, "/npm/a", packument({"1.0.0": OLD, "2.0.0": OLD}))
    serve(world.other, "/npm/a", packument({"1.0.0": OLD, "2.0.0": hours_ago(1)}))
    files = ["/npm/a/-/a-1.0.0.tgz", "/npm/a/-/a-2.0.0.tgz"]
    for file in files:
        redirect(world.api, file, f"https://{OTHER}{file}")
    with inside_of(keymoat, NPM, {"host": OTHER, "registry": NPM}) as inside:
        assert [inside.http1().ask(file).status for file in files] == [302, 302]
        assert [inside.http1(OTHER).ask(file).status for file in files] == [200, 403]
    assert files[1] not in paths(world.other)


def test_keymoat_asks_for_no_page_that_a_rule_holds_back(keymoat, world):
    operator = Operator(keymoat)
    for name in "abc":
        serve(world.api, f"/simple/{name}/", {"files": [file_of(f"https://{OTHER}/{name}-1.zip", OLD)]})
    held_back = {"deny": [{"host": API, "paths": ["/simple/a/"]}],
                 "escalate": [{"host": API, "paths": ["/simple/b/", "/simple/c/"]},
                              {"host": OTHER, "paths": ["/c-*"]}]}
    with inside_of(keymoat, {**PYPI, "files": OTHER}, **held_back) as inside:
        assert [inside.http1(OTHER).ask(f"/{name}-1.zip").refusal for name in "ab"] == [REFUSED] * 2
        page = inside.http1().send("/simple/b/")
        operator.wait_for(1)
        assert world.api.connections == []
        operator.answer("approve")
        assert page.response().status == inside.http1(OTHER).ask("/b-1.zip").status == 200
        download = inside.http1(OTHER).send("/c-1.zip")
        operator.answer("approve")
        assert download.response().status == 200
    assert paths(world.api) == ["/simple/b/", "/simple/c/"]


def test_an_approval_lets_no_new_release_through(keymoat, world):
    operator = Operator(keymoat)
    serve(world.api, "/npm/a", packument({"1.0.0": OLD, "2.0.0": hours_ago(1)}))
    with inside_of(keymoat, NPM, escalate=[API]) as inside:
        assert inside.http1().ask("/npm/left-pad").refusal == REFUSED
        for version, status in (("2.0.0", 403), ("1.0.0", 200)):
            download = inside.http1().send(f"/npm/a/-/a-{version}.tgz")
            operator.answer("approve")
            assert download.response().status == status
    assert paths(world.api) == ["/npm/a", "/npm/a/-/a-1.0.0.tgz"]
