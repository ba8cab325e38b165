"""What could not be fitted, by name and with its cause."""

from collections import defaultdict
from collections.abc import Mapping

import pandas as pd

from ssel_dask.errors import some
from ssel_dask.report.frames import frame
from ssel_dask.store import Store
from ssel_dask.store.stages import Outcome

_MOST_LINES = 10


def describe_problems(store: Store, outcomes: Mapping[int, Outcome]) -> list[str]:
    """A line for each cause, with the responses that it struck."""
    schema = store.inputs.schema
    struck = defaultdict(list)
    for response, outcome in outcomes.items():
        for problem in outcome.problems:
            struck[problem].append(schema.responses[response])
    lines = []
    for problem, names in struck.items():
        where = f" on {problem.dataset}" if problem.dataset and len(schema.datasets) > 1 else ""
        what = f"Learner {problem.learner} failed for" if problem.learner else "No model for"
        lines.append(f"{what} {some(names)}{where}: {' '.join(problem.cause.split())[:300]}")
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES:] = [f"{len(lines) - _MOST_LINES:,} more problems are listed in problems.csv."]
    return lines


def problems_table(store: Store) -> pd.DataFrame:
    stages = {str(number): store.iteration(number) for number in range(store.last_iteration + 1)}
    if store.settings.fill:
        stages["fill"] = store.fill(store.last_iteration)
    return frame(
        [(name, str) for name in ("iteration", "response", "dataset", "learner", "cause")],
        [
            (name, store.inputs.responses[response], problem.dataset, problem.learner, problem.cause)
            for name, stage in stages.items()
            for response, outcome in stage.outcomes.items()
            for problem in outcome.problems
        ],
    )
