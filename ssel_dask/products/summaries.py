"""Tables with a row for each iteration or response. They come from commit records alone."""

import numpy as np
import pandas as pd

from ssel_dask.frames import frame
from ssel_dask.store import Store


def in_column_order(store: Store) -> list[int]:
    """ssel's wide tables sort responses by the bytes of their names."""
    return sorted(store.fitted, key=lambda response: store.inputs.responses[response].encode())


def convergence_table(store: Store) -> pd.DataFrame:
    """Rounded as ssel rounds it. Iteration 0 has no row."""
    stages = [store.iteration(number) for number in range(1, store.last_iteration + 1)]
    names = store.inputs.responses
    responses = in_column_order(store)
    overall = frame(
        [
            ("iter", int),
            *((name, float) for name in ("delta", "meanRMSE", "meanR2")),
            ("improving", bool),
            ("strikes", int),
            ("nActive", int),
        ],
        [
            (p.iteration, p.delta, p.mean_rmse, p.mean_r2, p.improving, p.strikes, len(p.active))
            for p in (stage.progress for stage in stages)
        ],
    ).round({"delta": 8, "meanRMSE": 6, "meanR2": 4})
    r2 = [[round(stage.outcomes[response].r2 or 0.0, 4) for response in responses] for stage in stages]
    columns = [f"r2_{names[response]}" for response in responses]
    return overall.join(pd.DataFrame(np.reshape(r2, (len(stages), len(responses))), columns=columns))


def stitch_table(store: Store, last_iteration: int | None = None) -> pd.DataFrame:
    schema, baseline = store.inputs.schema, store.iteration(0).outcomes
    parts = []
    for response, iteration in store.stitch(last_iteration).items():
        best, first = store.iteration(iteration).outcomes[response], baseline[response]
        dataset = schema.datasets[best.dataset or 0]
        parts.append(
            (schema.responses[response], iteration, dataset, best.r2, best.rmse, first.r2, first.rmse)
        )
    scores = ((name, float) for name in ("r2", "rmse", "r2_baseline", "rmse_baseline"))
    return frame([("response", str), ("iteration", int), ("dataset", str), *scores], parts)
