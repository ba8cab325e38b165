"""The committees' predictions for some rows, gathered in one place."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from ssel_dask.arrays import Floats
from ssel_dask.stack.logscale import LogScale
from ssel_dask.stages.fill.bands import Opinions
from ssel_dask.stages.fill.committee import Committee
from ssel_dask.stages.fill.evidence import Evidence

_ROWS_AT_ONCE = 5_000


@dataclass(frozen=True)
class Hearing:
    """What committees say about some rows, each member on its own scale."""

    said: Mapping[str, Floats]
    knowledge: Floats
    own: Floats
    own_half_width: Floats

    @classmethod
    def of(cls, committees: Sequence[Committee], evidence: Evidence) -> "Hearing":
        parts = []
        for start in range(0, max(len(evidence.own), 1), _ROWS_AT_ONCE):
            part = evidence.take(slice(start, start + _ROWS_AT_ONCE))
            answers = [committee.say(part) for committee in committees]
            said = {name: values for members, _ in answers for name, values in members.items()}
            knowledge = answers[0][1] if answers else np.zeros(len(part.own))
            parts.append(cls(said, knowledge, part.own, part.own_half_width))
        return cls.joined(parts)

    @classmethod
    def joined(cls, parts: Sequence["Hearing"]) -> "Hearing":
        """Keeps the members that spoke in every part."""
        names = [name for name in parts[0].said if all(name in part.said for part in parts)]
        return cls(
            {name: np.concatenate([part.said[name] for part in parts]) for name in names},
            np.concatenate([part.knowledge for part in parts]),
            np.concatenate([part.own for part in parts]),
            np.concatenate([part.own_half_width for part in parts]),
        )

    def opinions(self, members: Mapping[str, LogScale | None], bounds: tuple[float, float]) -> Opinions:
        in_units = [log.back(self.said[name]) if log else self.said[name] for name, log in members.items()]
        return Opinions(
            np.column_stack([*in_units, self.own]).clip(*bounds), self.knowledge, self.own_half_width
        )
