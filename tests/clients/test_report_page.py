"""The report in Chromium, from the log of a run that tries to put markup in it."""

import contextlib
import json

import pytest

from clients.browser import Browser

LURE = "http://other.example.test/lure"
MARKUP = f"</script><script>window.hit=1</script><img/src={LURE}><a/href={LURE}>x</a><!--"
# Each is a request's path, and the last a command's argument, as the page must show it.
PATHS = [f"/{MARKUP}", "/\"'><svg/onload=window.hit=1>", "/&lt;b&gt;", "/" + "long" * 100]
ARGUMENT = (b"gpj.\xe2\x80\xaeexe\x1b[2J\xff</td></table><style>*{display:none}",
            r"gpj.\xe2\x80\xaeexe\x1b[2J\\xff</td></table><style>*{display:none}")
VISIBLE_ROWS = """[...document.getElementById('rows').rows].filter(row => row.offsetHeight > 0)
    .map(row => [...row.cells].map(cell => cell.innerText))"""
# The least ratio of WCAG 2 between any text and what is behind it.
LEAST_CONTRAST = """(() => {
  const light = colour => colour.match(/[\\d.]+/g).slice(0, 3).map(c => c / 255)
    .map(c => c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4)
    .reduce((sum, c, i) => sum + c * [0.2126, 0.7152, 0.0722][i], 0.05);
  const behind = node => (colour => colour == 'rgba(0, 0, 0, 0)' ? behind(node.parentElement) : colour)(
    getComputedStyle(node).backgroundColor);
  return Math.min(...[...document.body.querySelectorAll(':not(option)')].map(node => {
    const ratio = light(getComputedStyle(node).color) / light(behind(node));
    return Math.max(ratio, 1 / ratio);
  }));
})()"""


@pytest.fixture
def page(keymoat, world):
    script = ('/bin/true "$(cat argument)"; for path; do curl -so /dev/null -H "x-api-key: $KEY" '
              '--request-target "$path" https://denied.example.test; done; curl -s https://api.example.test')
    keymoat.write("argument", ARGUMENT[0])
    run = keymoat.run(["sh", "-c", script, "sh", *PATHS],
                      ["--secret", "KEY@api.example.test", "--label", f"note={MARKUP}"],
                      env={"KEY": "made-up-real-key-0123456789abcdef"})
    stray = json.dumps({**run.log[1], "run": "<img/src=x/onerror=window.hit=1>"})
    log = keymoat.write("<h1>.jsonl", f"{run.log.text}{stray}\n{MARKUP}\n")
    assert keymoat.cli("report", log, "-o", "report.html").status == 0
    return keymoat.project / "report.html"


def requested(browser):
    return [each["request"]["url"] for each in browser.reported("Network.requestWillBeSent")]


def choose(browser, name, value):
    browser.value(f"(field => {{ field.value = {json.dumps(value)};"
                  "field.dispatchEvent(new Event('input', {bubbles: true})); })"
                  f"(document.getElementById('by-{name}'))")
    return browser.value(VISIBLE_ROWS)


def check_text_is_only_text(browser, page):
    browser.load(page)
    assert requested(browser) == [page.as_uri()]
    assert browser.reported("Log.entryAdded") == browser.reported("Runtime.exceptionThrown") == []
    assert browser.value("[window.hit, document.scripts.length, document.images.length]") == [None, 1, 0]
    links = browser.value("[...document.links].map(link => link.getAttribute('href'))")
    assert links and all(browser.value(f"!!document.querySelector('{link}')") for link in links)
    rows = browser.value(VISIBLE_ROWS)
    refused = [row[4] for row in rows if row[2:4] == ["deny", "request"]]
    for path, shown in zip(PATHS, refused, strict=True):
        assert path.replace("'", "\\'") in shown
    assert any(ARGUMENT[1] in row[4] for row in rows) and MARKUP in rows[0][4]
    findings = browser.value("document.getElementById('chain').innerText")
    assert f"<h1>.jsonl:{len(rows)}: run <img/src=x/onerror=window.hit=1>: " in findings
    assert f"<h1>.jsonl:{len(rows) + 1}: damaged line" in findings
    return rows


def check_filter(browser, rows):
    assert choose(browser, "decision", "deny") == [row for row in rows if row[2] == "deny"]
    assert len(choose(browser, "kind", "request")) == len(PATHS)
    browser.value("document.getElementById('by-text').focus()")
    browser.call("Input.insertText", text="<SVG/onload denied")
    assert browser.value("document.getElementById('shown').innerText") == f"1 of {len(rows)} rows"
    assert "onload" in browser.value(VISIBLE_ROWS)[0][4]
    assert choose(browser, "run", rows[-1][1]) == []
    assert [choose(browser, name, "") for name in ("text", "kind", "decision")][-1] == rows[-1:]
    assert choose(browser, "run", "") == rows


def check_policy(browser, page, origin):
    """Markup that did get in would do nothing; without the policy it would."""
    injected = page.read_text().replace("<main>", f"<main><script>window.hit=1</script><img src={LURE}>")
    for text, is_harmed in (injected, False), (injected.replace("Content-Security-Policy", "x"), True):
        page.write_text(text)
        browser.load(page)
        assert (browser.value("window.hit === 1"), len(origin.requests)) == (is_harmed, is_harmed)


def test_hostile_text_is_shown_and_filtered_but_never_run_or_fetched(page, world):
    with contextlib.closing(Browser()) as browser:
        rows = check_text_is_only_text(browser, page)
        check_filter(browser, rows)
        assert browser.value(LEAST_CONTRAST) >= 4.5

        browser.load(page, width=360, scheme="dark", scripts=False)
        assert len(browser.value(VISIBLE_ROWS)) == len(rows)
        assert browser.value("document.getElementById('filter').offsetHeight") == 0
        assert browser.value("document.documentElement.scrollWidth") == 360
        assert browser.value(LEAST_CONTRAST) >= 4.5
        assert world.other.connections == []
        check_policy(browser, page, world.other)
