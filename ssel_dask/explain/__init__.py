"""Why a run predicts what it does. Only its predictions are read, so the learners do not matter."""

from ssel_dask.explain.effects import EffectCurve
from ssel_dask.explain.explainer import Explainer, with_skill
from ssel_dask.explain.variables import Variable

__all__ = ["EffectCurve", "Explainer", "Variable", "with_skill"]
