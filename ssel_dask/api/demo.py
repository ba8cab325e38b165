"""A made-up soil survey: cheap field readings for every sample, costly assays for some."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from ssel_dask.api.run import Run

TABLE = "survey.csv"
RESPONSES = ["Cd_ppm", "Cu_ppm", "Zn_ppm", "carbon_pct", "CEC_cmol"]
CADMIUM_LIMIT, ASSAYS = 0.8, 10

_GOAL = f"Cd_ppm>{CADMIUM_LIMIT}"
_UNITS = {"ppm": "mg/kg", "pct": "%", "cmol": "cmol/kg"}
_DETECTION_LIMITS = {"Cd_ppm": 0.25}


class Decision(NamedTuple):
    """The samples to assay, and how many of them meet the goal."""

    samples: list[str]
    expected: float
    found: int
    at_random: float


def soil_survey(rows: int = 400, seed: int = 0) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The table as a laboratory would hold it, and the true values of the rows that it has not assayed."""
    random = np.random.default_rng(seed)

    def noise(deviation: float) -> np.ndarray:
        return random.normal(0, deviation, rows)

    east, north = random.uniform(0, 10, (2, rows))
    land_use = random.choice(["arable", "pasture", "forest", "orchard"], rows, p=[0.4, 0.3, 0.2, 0.1])
    depth = random.choice([10, 30, 60], rows)
    clay = np.clip(25 + 9 * np.sin(east / 2) + noise(6), 3, 60)
    ph = np.clip(6.3 + 0.08 * north - 1.1 * (land_use == "forest") + noise(0.4), 4, 8.5)
    plume = np.exp(-np.hypot(east - 3, north - 7) / 2.5 - depth / 80)
    # The features cannot see this, but one metal's assay tells of it for the others.
    spill = noise(0.15)
    carbon = (1.2 + 0.04 * clay + 1.5 * np.isin(land_use, ["forest", "pasture"])) * np.exp(
        noise(0.1) - depth / 60
    )
    truth = pd.DataFrame(
        {
            "Cd_ppm": (0.15 + 2.5 * plume) * np.exp(0.2 * (ph - 6.5) + spill + noise(0.06)),
            "Cu_ppm": (8 + 0.4 * clay + 50 * plume + 25 * (land_use == "orchard"))
            * np.exp(spill + noise(0.06)),
            "Zn_ppm": (25 + 1.2 * clay + 220 * plume) * np.exp(spill + noise(0.05)),
            "carbon_pct": carbon,
            "CEC_cmol": 0.4 * clay + 2.8 * carbon + 1.2 * (ph - 5) + noise(1),
        }
    ).round(3)
    features = pd.DataFrame(
        {
            "SampleID": [f"S{number:04}" for number in range(1, rows + 1)],
            "east_km": east,
            "north_km": north,
            "depth_cm": depth,
            "land_use": land_use,
            "pH": np.where(random.random(rows) < 0.05, np.nan, ph),
            "clay_pct": clay + noise(1.5),
            "darkness": np.log(carbon) + noise(0.25),
            "magnetism": 20 + 90 * plume + noise(6),
        }
    ).round(2)
    held_out = np.arange(rows) % 5 == 4
    assayed = truth.mask(held_out[:, None] | (random.random(truth.shape) < 0.15))
    return features.join(assayed), truth.set_axis(features["SampleID"])[held_out]


def practice_files(table: pd.DataFrame, truth: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The survey by file name: whole, and as field readings beside a laboratory's two exports."""
    assays = table.set_index("SampleID")[RESPONSES]
    # A decimal slip, for suspects.csv to find.
    assays.loc[assays["Zn_ppm"].first_valid_index(), "Zn_ppm"] *= 10
    return {
        TABLE: table,
        "sites.csv": table.drop(columns=RESPONSES),
        "assays.csv": _as_exported(assays),
        "later-assays.csv": _as_exported(truth),
    }


def _as_exported(assays: pd.DataFrame) -> pd.DataFrame:
    rows = [
        (sample, analyte, "<" if value < limit else "", round(max(value, limit), 3), _UNITS[unit])
        for (sample, name), value in assays.stack().dropna().items()
        for (analyte, unit), limit in [(name.split("_"), _DETECTION_LIMITS.get(name, 0))]
    ]
    return pd.DataFrame(rows, columns=["SampleID", "analyte", "qualifier", "value", "unit"])


def decide(run: "Run", table: pd.DataFrame, truth: pd.DataFrame) -> Decision:
    """Spend a budget on the held-out rows, and see what it would have found."""
    picks = run.suggest(table[table["SampleID"].isin(truth.index)], budget=ASSAYS, goal=_GOAL)
    samples, meets = list(picks["SampleID"]), truth.eval(_GOAL)
    return Decision(samples, picks["chance"].sum(), meets[samples].sum(), len(samples) * meets.mean())


def held_out_scores(table: pd.DataFrame, truth: pd.DataFrame, predictions: pd.DataFrame) -> pd.DataFrame:
    predicted = predictions.set_index("SampleID").loc[truth.index]
    scores = []
    for name, observed in truth.items():
        error, guess = (np.sqrt(((observed - v) ** 2).mean()) for v in (predicted[name], table[name].mean()))
        inside = observed.between(
            *(predicted[f"{name}_{end}"].to_numpy() for end in ("lower", "upper"))
        ).mean()
        scores.append((name, error, error / guess, inside))
    return pd.DataFrame(scores, columns=["response", "RMSE", "error / mean's", "inside 90% interval"])
