"""Predict many costly measurements per sample, with a chain of ensembles on Dask."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ssel_dask.errors import ClusterError, FitError, InputError, SselError, StoreError
from ssel_dask.version import __version__

if TYPE_CHECKING:
    from ssel_dask.api.estimator import ChainRegressor
    from ssel_dask.api.evaluation import Evaluation, evaluate
    from ssel_dask.api.pipeline import chain_pipeline
    from ssel_dask.api.run import Run, extract_chain_importance, open_run
    from ssel_dask.api.scoring import measured_scorer
    from ssel_dask.chain.gates import active_by_importance, active_by_shadow, compute_active_by_importance

__all__ = [
    "ChainRegressor",
    "ClusterError",
    "Evaluation",
    "FitError",
    "InputError",
    "Run",
    "SselError",
    "StoreError",
    "__version__",
    "active_by_importance",
    "active_by_shadow",
    "chain_pipeline",
    "compute_active_by_importance",
    "evaluate",
    "extract_chain_importance",
    "measured_scorer",
    "open_run",
]

# Dask and scikit-learn take seconds to import, so each name's module is loaded on first use.
_HOMES = {
    "chain.gates": ("active_by_importance", "active_by_shadow", "compute_active_by_importance"),
    "api.estimator": ("ChainRegressor",),
    "api.evaluation": ("Evaluation", "evaluate"),
    "api.pipeline": ("chain_pipeline",),
    "api.scoring": ("measured_scorer",),
    "api.run": ("Run", "extract_chain_importance", "open_run"),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
