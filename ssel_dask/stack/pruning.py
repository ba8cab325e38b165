"""Pruning: a few pilot responses show which members are worth fitting for the rest."""

from collections.abc import Mapping, Sequence

import numpy as np
from msgspec import Struct

from ssel_dask.arrays import Floats
from ssel_dask.stack.cross_fit import Member
from ssel_dask.stack.weights import Evidence, Prior, best_weights, huber_weighted

_FEWEST_RESPONSES = 12
_PILOT_LABELS = 2_500
"""Enough to see a gain of about 1%."""
_FEWEST_PILOTS, _MOST_PILOTS = 4, 48
_OWN_ROWS = 200
"""With fewer labels, a pilot's errors count less than those of all pilots together."""
_PRICES = {12: 0.01, 200: 0.05, 2_000: 0.12}
"""By the number of responses: the share of error that all the members' time together must be worth."""
_LEAST_GAIN = 1e-4
"""So that of two members that gain nothing, the costlier goes first."""
_PILOT_PRIOR_ROWS = 60


class MemberErrors(Struct, frozen=True):
    """How one response's members err together."""

    seconds: dict[str, float]
    products: Floats
    """Of the members' errors and then the fallback's, in units of the best one's squared error."""
    rows: float

    @classmethod
    def of(cls, seconds: dict[str, float], evidence: Evidence) -> "MemberErrors":
        errors = huber_weighted(evidence.errors, evidence.counts, evidence.huber)
        products = errors.T @ errors
        return cls(seconds, products / max(products.diagonal().min(), 1e-12), float(evidence.counts.sum()))


class Pruning(Struct, frozen=True):
    """What the pilots of a stage showed."""

    left_out: tuple[str, ...] = ()
    shares: dict[str, float] = {}
    """The weights that suited the pilots together."""

    def wants(self, member: str) -> bool:
        """A member on a log scale that no pilot got goes with its plain twin."""
        return member in self.shares or not {member, member.replace("log_", "")}.intersection(self.left_out)

    def prior(self, names: Sequence[str], otherwise: Prior) -> Prior:
        """A thin response cannot choose its own weights, and does better with the pilots'."""
        if not self.shares:
            return otherwise
        shares = np.array([self.shares.get(name, 0.0) for name in names])
        # The pilots share their rows, so they do not outweigh what the stage expected.
        shares = (shares + otherwise.shares) / 2 if otherwise.shares.any() else shares
        return Prior(shares, max(_PILOT_PRIOR_ROWS, otherwise.rows))


def pilot_count(responses: int, labels: int) -> int:
    """0 if there are too few responses for a choice to save anything."""
    if responses < _FEWEST_RESPONSES:
        return 0
    wanted = int(np.clip(_PILOT_LABELS * responses // max(labels, 1), _FEWEST_PILOTS, _MOST_PILOTS))
    return min(wanted, responses // 3)


def challengers(left_out: Sequence[Member]) -> list[Member]:
    """The forest and the first Gaussian process: between them they suit both steps and smooth curves."""
    return [m for m in left_out if m.forest] + [m for m in left_out if m.name.startswith("gp_")][:1]


def choose_pruning(pilots: Sequence[MemberErrors], responses: int) -> Pruning:
    """Drop the member that gains least for its time, again and again, until each one left earns its time."""
    pilots = [pilot for pilot in pilots if pilot.seconds]
    if not pilots:
        return Pruning()
    names = list(dict.fromkeys(name for pilot in pilots for name in pilot.seconds))
    seconds = {name: sum(pilot.seconds.get(name, 0) for pilot in pilots) for name in names}
    own = [_among(pilot, names) for pilot in pilots]
    pooled = np.mean([products / products.diagonal().mean() for products in own], axis=0)
    steadied = [
        pilot.rows * products + _OWN_ROWS * pooled * products.diagonal().mean()
        for pilot, products in zip(pilots, own, strict=True)
    ]
    price = np.interp(np.log(responses), np.log(list(_PRICES)), list(_PRICES.values())) / (
        sum(seconds.values()) or 1
    )
    kept = dict(enumerate(names))

    def log_error(members: Mapping[int, str]) -> float:
        return float(np.mean([np.log(_stacked(products, [*members, -1])[1]) for products in steadied])) / 2

    while len(kept) > 1:
        now = log_error(kept)
        worth = {
            place: (max(log_error({k: v for k, v in kept.items() if k != place}) - now, 0) + _LEAST_GAIN)
            / (price * seconds[name])
            for place, name in kept.items()
            if seconds[name]
        }
        if not worth or min(worth.values()) >= 1:
            break
        del kept[min(worth, key=lambda place: worth[place])]
    shares = _stacked(pooled, [*kept, -1])[0]
    return Pruning(
        tuple(name for name in names if name not in kept.values()),
        dict(zip(kept.values(), shares[:-1].tolist(), strict=True)),
    )


def _among(pilot: MemberErrors, names: Sequence[str]) -> Floats:
    """A member that this response did not get counts as one more fallback."""
    own = {name: place for place, name in enumerate(pilot.seconds)}
    places = [*(own.get(name, -1) for name in names), -1]
    return pilot.products[np.ix_(places, places)]


def _stacked(products: Floats, members: list[int]) -> tuple[Floats, float]:
    """The best weights of these members, and their squared error."""
    products = products[np.ix_(members, members)]
    values, vectors = np.linalg.eigh(products / max(products.diagonal().min(), 1e-12))
    weights = best_weights((vectors * np.sqrt(values.clip(0))).T, np.zeros(len(members) - 1), 1e-3)
    return weights, max(float(weights @ products @ weights), 1e-300)
