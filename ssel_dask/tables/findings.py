"""What reading noticed, gathered by kind so that 10,000 columns still make a short summary."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from ssel_dask.errors import some


@dataclass
class Findings:
    notes: dict[str, dict[str, None]] = field(default_factory=dict)
    warnings: dict[str, dict[str, None]] = field(default_factory=dict)

    @classmethod
    def merged(cls, several: Iterable["Findings"]) -> "Findings":
        merged = cls()
        for findings in several:
            merged.add(findings)
        return merged

    def add(self, other: "Findings") -> None:
        for heading, items in other.notes.items():
            self.note(heading, *items)
        for heading, items in other.warnings.items():
            self.warn(heading, *items)

    def note(self, heading: str, *items: str) -> None:
        self.notes.setdefault(heading, {}).update(dict.fromkeys(items))

    def warn(self, heading: str, *items: str) -> None:
        self.warnings.setdefault(heading, {}).update(dict.fromkeys(items))


def sentences(items_by_heading: dict[str, dict[str, None]]) -> list[str]:
    return [f"{heading}: {some(items)}." for heading, items in items_by_heading.items() if items]
