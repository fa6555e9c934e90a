"""One line of the report on a measure of keymoat alone."""

from dataclasses import dataclass


@dataclass
class Figure:
    label: str
    value: float
    unit: str = ""
    target: str = ""
    is_met: bool = True

    @classmethod
    def under(cls, limit, label, value, unit):
        return cls(label, value, unit, f"under {limit}", value < limit)

    @classmethod
    def exactly(cls, wanted, label, count):
        return cls(label, count, "", str(wanted), count == wanted)

    @classmethod
    def some(cls, label, count):
        return cls(label, count, "", "over 0", count > 0)

    def __str__(self):
        value = f"{self.value:,}" if isinstance(self.value, int) else f"{self.value:,.1f}"
        verdict = f" (target: {self.target}, {'met' if self.is_met else 'MISSED'})" if self.target else ""
        return f"  {self.label:<44}{value:>10} {self.unit:<3}{verdict}".rstrip()
