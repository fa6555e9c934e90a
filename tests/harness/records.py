"""The kinds and fields of the audit log: as docs/audit.md defines them, and as the source writes them."""

import re

from harness.manual import DOCS

_TYPE_WRITTEN_BY = {"word": "text", "text": "text", "number": "number", "flag": "flag", "list": "list",
                    "map": "map"}
_WRITERS_OF_KINDS = ("km_run_record|km_run_record_decision|km_run_record_operation|km_house_begin_refusal|"
                     "km_exchange_record_decision|km_record_begin")


def _rows(heading):
    section = (DOCS / "audit.md").read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return [line[2:-2].split(" | ") for line in section.splitlines() if line.startswith("| `")]


def _names(cell):
    return re.findall(r"`(\w+)`", cell)


def documented_kinds():
    return {kind for row in _rows("Records") for kind in _names(row[0])}


def documented_fields():
    """Each with its type."""
    return {name: row[1] for row in _rows("Fields") for name in _names(row[0]) if row[2]}


def type_of(value):
    """In the manual's words."""
    return {str: "text", int: "number", bool: "flag", list: "list", dict: "map"}[type(value)]


def _calls(functions):
    """The function, its second argument, and the file's text, for each call in the product."""
    call = re.compile(rf"\b({functions})\((?!(?:const )?km_\w+ \*)[^,;]+,\s*([^,;)]+)")
    for folder in "audit", "cli", "proxy":
        for path in (DOCS.parent / folder).rglob("*.c"):
            text = path.read_text()
            for function, argument in call.findall(text):
                yield function, argument, text


def _values(argument, text):
    """Of a literal, or of a macro or array that the file defines."""
    name = re.escape(argument.split("[")[0])
    definition = re.search(rf"#define {name} .*|const {name}\[\w*\] = {{[^}}]*", text)
    return re.findall(r'"(\w+)"', definition[0] if definition else argument)


def written_kinds():
    """A function that passes on its own `kind` must be among the writers above."""
    calls = [(argument, text) for _, argument, text in _calls(_WRITERS_OF_KINDS) if argument != "kind"]
    assert [argument for argument, text in calls if not _values(argument, text)] == []
    return {kind for call in calls for kind in _values(*call)}


def written_fields():
    """Pairs of a name and a type."""
    fields = set()
    for function, argument, text in _calls("|".join(f"km_record_{each}" for each in _TYPE_WRITTEN_BY)):
        assert _values(argument, text), f"what field is {argument}, in a call of {function}?"
        fields |= {(name, _TYPE_WRITTEN_BY[function.split("_")[-1]]) for name in _values(argument, text)}
    return fields
