"""What ``panel`` and ``suggest`` say about their answers."""

from collections import Counter
from collections.abc import Sequence
from shlex import quote

from ssel_dask.arrays import Floats
from ssel_dask.decisions.campaign import Batch, CandidateSearch, DesignSpace, Goal
from ssel_dask.decisions.panel import PanelStep
from ssel_dask.decisions.prices import Budget
from ssel_dask.decisions.recipes import CATEGORY, Feature, features_of
from ssel_dask.errors import some
from ssel_dask.events import Caution, Listener, Notice
from ssel_dask.predict.calibrations import Calibrations
from ssel_dask.stack.family import Ordinal, family_of
from ssel_dask.stack.verdict import NO_BETTER
from ssel_dask.store import Store

_MOST_NAMED = 12
_KEY = Feature(CATEGORY)
"""For a join's key that is no feature."""


def note_limits(store: Store, listener: Listener) -> None:
    fitted = set(store.fitted)
    if unfitted := [name for response, name in enumerate(store.inputs.responses) if response not in fitted]:
        listener(Caution(f"Left out for want of a model: {some(unfitted)}. problems.csv gives the cause."))
    if not store.settings.fill and len(fitted) > 1:
        listener(
            Caution(
                "The plan counts on fill, and this run has no fill stage. "
                "To predict from what you measure, fit again with --fill --overwrite (fill=True in Python)."
            )
        )


def panel_sentence(names: list[str], steps: list[PanelStep]) -> str:
    if not steps:
        return "The budget buys no measurement."
    last, chosen = steps[-1], [names[step.response] for step in steps]
    measure = (
        f"Measure {'this' if len(steps) == 1 else 'these'} {len(steps):,} of {len(steps) + last.others:,}, "
        f"for {sum(step.cost for step in steps):,.10g} a sample: {some(chosen, _MOST_NAMED)}."
    )
    if not last.others:
        return measure
    if f"{last.error:.0%}" == f"{last.unaided:.0%}":
        return (
            f"{measure} That tells next to nothing about the other {last.others:,}: the features alone give "
            f"{last.unaided:.0%} of the error of guessing the mean."
        )
    return (
        f"{measure} You then know the other {last.others:,} with {last.error:.0%} of the error of guessing "
        f"the mean, against {last.unaided:.0%} from the features alone."
    )


def note_design(store: Store, design: DesignSpace, listener: Listener) -> None:
    features = features_of(store)
    for join in design.joins:
        listener(Notice(f"As in the run's own rows of the same {some(join.on)}: {some(join.names)}."))
    if held := [f"{name}={features.get(name, _KEY).shown(value)}" for name, value in design.held.items()]:
        listener(Notice(f"Not varied, and so held at their usual values: {some(held, _MOST_NAMED)}."))
    for mixture in design.unstated:
        found = f"{some(mixture.parts, _MOST_NAMED)} sum to {mixture.whole:g} in every training row"
        option = f"--sum {quote(str(mixture))}"
        if balancing := [part for part in mixture.parts if part in design.balancing]:
            made_up = f"The total is made up with {some(balancing, _MOST_NAMED)}, in the usual proportions"
            listener(Notice(f"{found}. {made_up}. To vary every part, add {option}."))
        else:
            listener(Caution(f"{found}, but these recipes need not. To keep the total, add {option}."))


def note_skill(store: Store, goal: Goal, listener: Listener) -> None:
    """Early in a campaign this is common, and more samples are still the cure."""
    calibrations = store.derived(Calibrations)
    if unskilled := [
        store.inputs.responses[response]
        for response in goal.responses.tolist()
        if response in store.fitted and calibrations.assessment(response).verdict.verdict == NO_BETTER
    ]:
        listener(
            Caution(
                f"The features predict {some(unskilled)} no better than the mean does. For that part of the "
                "goal, these picks may be no better than random ones. Fit again once you have more samples."
            )
        )


def note_top_levels(store: Store, goal: Goal, batch: Batch, listener: Listener) -> None:
    """No sample can beat one that already has the best level."""
    if len(goal.objectives) != 1 or not batch or any(each.chance for each, _ in batch):
        return
    ((response, sign),) = goal.objectives
    if isinstance(family := family_of(store.inputs.schema, response), Ordinal):
        name, best = store.inputs.responses[response], family.names[-1 if sign > 0 else 0]
        listener(
            Caution(
                f"No candidate can beat the best {name} so far. To find more samples at the best level, "
                f"ask for --goal {quote(f'{name}={best}')}."
            )
        )


def note_batch(search: CandidateSearch, batch: Batch, listener: Listener) -> None:
    if search.made:
        listener(Notice(f"Candidates left out because they were already made and measured: {search.made:,}."))
    if search.excluded and not search.allowed:
        listener(
            Caution(
                f"None of the {search.excluded:,} candidates meets the goal's conditions on features. "
                "Ease those, or choose candidates that meet them."
            )
        )
    if far := [f"{each.key} ({each.reason})" for each, _ in batch if each.reason]:
        listener(Caution(f"Picks that are extrapolating, and so less sure: {some(far, 3)}."))


def _measure(values: int, samples: int, price: float, budget: float) -> str:
    return (
        f"Measure {values:,} value{'s' * (values > 1)} on {samples:,} sample{'s' * (samples > 1)}, "
        f"for {price:,.10g} of the budget's {budget:,.10g}."
    )


def gaps_sentence(
    names: list[str],
    found: Sequence[tuple[str, int, float]],
    prices: Floats,
    budget: float,
    remaining: Budget,
) -> str:
    if not found:
        cause = f"a budget of {budget:,.10g} pays for" if remaining.fell_short else "there is"
        return f"Nothing to measure: {cause} no gap."
    keys, responses, _ = zip(*found, strict=True)
    measure = _measure(len(found), len(set(keys)), prices[list(responses)].sum(), budget)
    return f"{measure} Most often: {some([names[r] for r, _ in Counter(responses).most_common(3)])}."


def batch_sentence(goal: Goal, batch: Batch, budget: float, remaining: Budget) -> str:
    if not batch and remaining.fell_short:
        return f"Nothing to measure: a budget of {budget:,.10g} pays for no sample that may meet {goal.text}."
    if not batch:
        return (
            f"Nothing to measure: there is no sample left that may meet {goal.text}. Ease the goal, or try "
            "other candidates: from a table, or from other values of --vary NAME=LOW:HIGH or NAME=a,b,c."
        )
    picks = [each for each, _ in batch]
    values, price = sum(len(each.needed) for each in picks), sum(each.price for each in picks)
    aim = "do better than any so far at" if goal.objectives else "meet"
    expected = f"Expect {sum(each.chance for each in picks):,.1f} of the samples to {aim} {goal.text}."
    return f"{_measure(values, len(picks), price, budget)} {expected}"
