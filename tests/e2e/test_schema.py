"""The JSON Schema, the manual and the sample policy, each held against the parser."""

import copy
import json
import re
import textwrap

import jsonschema
import pytest
import yaml

from harness.manual import DOCS

ROOT = DOCS.parent
SCHEMA = json.loads((ROOT / "deploy/policy.schema.json").read_text())
VALIDATOR = jsonschema.Draft7Validator(SCHEMA)
SAMPLE = yaml.safe_load((ROOT / "tests/samples/policy-v1.yaml").read_text())
del SAMPLE["include"]
TOP_KEYS = set(SCHEMA["properties"])
TASK_KEYS = set(SCHEMA["definitions"]["task"]["properties"])


def maps_in(schema):
    """Each part of the schema that lists a map's keys."""
    if isinstance(schema, dict) and "properties" in schema:
        yield schema
    for part in schema.values() if isinstance(schema, dict) else schema if isinstance(schema, list) else []:
        yield from maps_in(part)


def uses(schema, value, path=()):
    """Each map in the value, as the part of the schema that lists its keys, and its path."""
    if "$ref" in schema:
        yield from uses(SCHEMA["definitions"][schema["$ref"].split("/")[-1]], value, path)
    for part in schema.get("anyOf", []) + schema.get("allOf", []):
        yield from uses(part, value, path)
    if isinstance(value, list) and "items" in schema:
        for index, item in enumerate(value):
            yield from uses(schema["items"], item, (*path, index))
    if isinstance(value, dict):
        if "properties" in schema:
            yield schema, path
        for key, item in value.items():
            part = schema.get("properties", {}).get(key, schema.get("additionalProperties"))
            yield from uses(part or {}, item, (*path, key))


def at(value, path):
    return at(value[path[0]], path[1:]) if path else value


def paths_in_sample(schema):
    return [path for part, path in uses(SCHEMA, SAMPLE) if part is schema]


def examples():
    """The manual's policies, fenced or indented. A part of one gets what it lacks."""
    for page in [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]:
        text = page.read_text()
        fenced = re.findall(r"^```yaml\n(.*?)^```", text, re.M | re.S)
        prose = re.sub(r"^```.*?^```", "", text, flags=re.M | re.S)
        indented = [textwrap.dedent(block) for block in re.findall(r"(?:^    .*\n)+", prose, re.M)]
        indented = [re.sub(r"(?s).*<<'EOF'\n(.*?)^EOF.*", r"\1", block, flags=re.M) for block in indented]
        for block in fenced + [each for each in indented if each.split(":")[0] in TOP_KEYS | TASK_KEYS]:
            keys = set(yaml.safe_load(block))
            if not keys <= TOP_KEYS:
                block = "tasks:\n  default:\n" + textwrap.indent(block, "    ")
            yield page.name, block if "version" in keys else "version: 1\n" + block


def test_the_schema_is_one_and_describes_every_key():
    jsonschema.Draft7Validator.check_schema(SCHEMA)
    for schema in maps_in(SCHEMA):
        assert [key for key, part in schema["properties"].items() if "description" not in part] == []


def test_the_sample_has_every_key_and_the_reference_names_it():
    VALIDATOR.validate(SAMPLE)
    words = set(re.findall(r"\w+", " ".join(re.findall(r"`[^`\n]+`", (DOCS / "policy.md").read_text()))))
    for schema in maps_in(SCHEMA):
        keys = set(schema["properties"])
        assert keys - {key for path in paths_in_sample(schema) for key in at(SAMPLE, path)} <= {"include"}
        assert keys - words == set()


def test_each_map_has_the_parsers_keys_and_no_other(keymoat):
    for schema in maps_in(SCHEMA):
        policy, path = copy.deepcopy(SAMPLE), paths_in_sample(schema)[0]
        if schema.get("maxProperties") == 1:
            at(policy, path).clear()
        at(policy, path)["zzzzzz"] = 1
        assert not VALIDATOR.is_valid(policy), path
        known = keymoat.cli("check", policy=policy).stderr.strip().split("its keys are ")[1]
        assert set(known.split(", ")) == set(schema["properties"]), path


def test_the_parser_can_say_where_each_key_belongs():
    table = (ROOT / "rules/parse/misplaced.c").read_text()
    rows = re.findall(r'\{"[^"]+",\s*((?:"[^"]*"\s*)+)\}', table)
    assert sorted(sorted(re.findall(r"\w+", row)) for row in rows) == sorted(
        sorted(schema["properties"]) for schema in maps_in(SCHEMA) if set(schema["properties"]) != {"under"})


def test_the_presets_fit_it(keymoat):
    names = [line.split()[0] for line in keymoat.cli("presets").stdout.splitlines()]
    assert names == SCHEMA["definitions"]["preset"]["enum"]
    for name in names:
        text = (ROOT / f"rules/presets/{name}.yaml").read_text()
        for blank, value in {"<HOST>": "r.test:443", "<PATH>": "/", "<URL>": "https://r.test/"}.items():
            text = text.replace(blank, value)
        VALIDATOR.validate(yaml.safe_load(text))
        result = keymoat.cli("check", "--strict", policy=text)
        assert (result.status, result.stderr) == (0, ""), name


def test_every_example_in_the_manual_fits_it_and_passes_its_tests(keymoat, ca):
    keymoat.write("conf/judge.pem", ca.path.read_text())
    keymoat.write("conf/shared.yaml", "tasks:")
    keymoat.mkdir("conf/tenants")
    # The presets for packages ask these.
    answers = {"npm": '\nregistry = "https://r.test/"', "pip3": "--index-url <url> (default https://r.test/)"}
    for client, answer in answers.items():
        keymoat.write(keymoat.folder / "bin" / client, f"#!/bin/sh\necho '{answer}'\n", 0o755)
    env = {"PATH": f"{keymoat.folder / 'bin'}:{keymoat.env['PATH']}"}
    found = list(examples())
    assert {"README.md", "policy.md", "gateway.md", "files.md"} <= {page for page, _ in found}
    for page, text in found:
        VALIDATOR.validate(yaml.safe_load(text))
        result = keymoat.cli("check", policy=keymoat.write("conf/policy.yaml", text), env=env)
        assert result.status == 0, f"{page}:\n{text}\n{result.stdout}{result.stderr}"
        assert not re.search("has no effect|repeats", result.stderr), page


@pytest.mark.parametrize("task", [
    "alow: a.test", "allow: https://a.test/", "allow: {host: a.test, methods: [PSOT]}", "use: antropic",
    "allow: [{methods: GET}]", "caps: {wall: 10}", "otherwise: allow", "tools: {t: {users: [me]}}"])
def test_it_refuses_what_the_parser_does(keymoat, task):
    text = f"{{version: 1, tasks: {{default: {{{task}}}}}}}"
    assert not VALIDATOR.is_valid(yaml.safe_load(text))
    assert keymoat.cli("check", policy=text).status == 2
