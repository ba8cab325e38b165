"""What could not be fitted, by name and with its cause."""

import pandas as pd

from ssel_dask.frames import frame
from ssel_dask.store import Store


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
