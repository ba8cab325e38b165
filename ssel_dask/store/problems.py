"""What could not be fitted, by name and with its cause."""

from collections import defaultdict
from collections.abc import Mapping

from ssel_dask.errors import some
from ssel_dask.store.run_store import Store
from ssel_dask.store.stages import Outcome

_MOST_LINES = 10


def describe_problems(store: Store, outcomes: Mapping[int, Outcome]) -> list[str]:
    """A line for each cause, with the responses that it struck."""
    schema = store.inputs.schema
    struck: dict[tuple[str | None, str], dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for response, outcome in outcomes.items():
        for problem in outcome.problems:
            struck[problem.learner, problem.cause][schema.responses[response]].add(problem.dataset or "")
    lines = []
    for (learner, cause), datasets in struck.items():
        names = (
            name if on & {""} or len(on) == len(schema.datasets) else f"{name} (on {some(sorted(on))})"
            for name, on in datasets.items()
        )
        what = f"Learner {learner} failed for" if learner else "No model for"
        lines.append(f"{what} {some(names)}: {' '.join(cause.split())[:300]}")
    if len(lines) > _MOST_LINES:
        lines[_MOST_LINES:] = [f"{len(lines) - _MOST_LINES:,} more problems are listed in problems.csv."]
    return lines
