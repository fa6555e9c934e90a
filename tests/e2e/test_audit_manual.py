"""docs/audit.md defines what the source writes, and nothing else."""

from harness import records

# audit/writer.c and audit/fields.c spell these out themselves.
WRITTEN_BY_HAND = {"v": "number", "seq": "number", "time": "text", "run": "text", "torn": "list",
                   "prev": "text", "sig": "text", "seal": "text", "argv": "list"}


def test_every_kind_of_record_has_a_row():
    assert records.written_kinds() == records.documented_kinds()


def test_every_field_has_a_row_with_its_type():
    assert records.written_fields() | WRITTEN_BY_HAND.items() == set(records.documented_fields().items())
