"""Keep a run of this release's store format: ``python -m tests.stored_runs.keep``. Once for each format."""

import shutil
import tempfile
from pathlib import Path

import numpy as np

from ssel_dask import chain_pipeline
from ssel_dask.store.formats import FORMAT
from tests.support import survey

if __name__ == "__main__":
    archive = Path(__file__).with_name(f"format-{FORMAT}.zip")
    assert not archive.exists(), "a released format's run is never made again"
    table = survey(125, 8, ["Zn", "cd"], gaps=0.4).round(3)
    table["Zn"] = np.exp(table["Zn"] / 2 - 4).round(3)
    table["soil"] = np.where(table["x1"] > 0, "clay", "sand")
    table["hole"] = table.index // 2
    table["Cu"] = (table["cd"] + table["x4"]).round(2).astype(object).mask(lambda cu: cu < 8, "<8")
    table.loc[table.index % 5 < 3, "Cu"] = np.nan
    table["test"] = np.where(table["cd"] > 10, "pass", "fail")
    table["test"] = table["test"].where(table["cd"].notna() & (table.index % 4 > 0))
    table["trust"] = 1 + table.index % 2
    table.loc[::11, "x3"] = np.nan
    with tempfile.TemporaryDirectory() as folder:
        options = {"group": "hole", "bounds": {"cd": (6, 14)}, "folds": 3, "weight": "trust"}
        run = chain_pipeline(table, ["Zn", "cd", "Cu", "test"], folder, **options)
        Path(folder, "report.html").unlink()
        table.to_csv(f"{folder}/table.csv", index=False)
        run.predict(table[::4]).to_csv(f"{folder}/predicted.csv", index=False)
        run.predict(table[::4].assign(x2=0.5), fill=True).to_csv(f"{folder}/filled.csv", index=False)
        shutil.make_archive(str(archive.with_suffix("")), "zip", folder)
