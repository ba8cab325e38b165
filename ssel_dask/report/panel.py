"""The recommended panel, and what each step toward it leaves of the other responses' error."""

from itertools import islice, tee
from typing import NamedTuple

from ssel_dask.decisions.panel import PanelStep, panel_steps, recommended
from ssel_dask.store import Store

_MOST_DRAWN = 40


class Panel(NamedTuple):
    steps: list[PanelStep]
    """The first ones, while any response is left to predict."""
    size: int
    """Of the panel that ``ssel-dask panel`` recommends."""
    last: PanelStep


def panel(store: Store) -> Panel | None:
    """A large run has none, since its time grows with the square of the responses."""
    if len(store.fitted) < 2 or store.inputs.is_large:
        return None
    for_advice, for_curve = tee(panel_steps(store))
    advice = recommended(for_advice)
    steps = [step for step in islice(for_curve, _MOST_DRAWN) if step.others]
    return Panel(steps, len(advice), advice[-1]) if steps else None
