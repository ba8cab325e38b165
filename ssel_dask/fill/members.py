"""The fill stage's learners, and the columns that each reads."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from ssel_dask.arrays import Floats
from ssel_dask.fill.evidence import Evidence
from ssel_dask.fill.panel import Clues
from ssel_dask.learners import BUILT_IN, Learner

Design: TypeAlias = Literal["responses", "residuals", "everything"]


@dataclass(frozen=True)
class FillMember:
    name: str
    learner: Learner
    design: Design


def fill_members() -> list[FillMember]:
    return [
        FillMember("fill_ridge", BUILT_IN["ridge"], "residuals"),
        FillMember("fill_kernel", BUILT_IN["kernel_ridge"], "responses"),
        FillMember("fill_trees", BUILT_IN["extra_trees"], "everything"),
    ]


def design_columns(design: Design, evidence: Evidence, clues: Clues) -> Floats:
    columns = [evidence.own, evidence.own + clues.correction, clues.completed]
    if design != "responses":
        columns.append(clues.surprises)
    if design == "everything" and evidence.features.shape[1] <= 64:
        columns.append(evidence.features)
    return np.column_stack(columns)
