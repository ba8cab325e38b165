"""The SLURM recipe, with an sbatch that runs each job on this machine."""

import os
import sys

import pytest

from ssel_dask import chain_pipeline
from tests.support import RESPONSES, ROOT, products, start, survey

pytestmark = pytest.mark.slow

SBATCH = """
import os, subprocess, sys
script = open(sys.argv[1]).read()
open("jobs", "a").write(script)
quiet = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.DEVNULL)
print("Submitted batch job", subprocess.Popen(["bash", "-c", script], start_new_session=True, **quiet).pid)
"""
SCANCEL = "import os, signal, sys; os.killpg(int(sys.argv[1]), signal.SIGKILL)"


def test_the_recipe_gives_the_local_numbers(threads, tmp_path):
    for name, code in {"sbatch": SBATCH, "scancel": SCANCEL}.items():
        (tmp_path / name).write_text(f"#!{sys.executable}\n{code}")
        (tmp_path / name).chmod(0o700)
    recipe = (ROOT / "deploy/slurm/on_slurm.py").read_text()
    (tmp_path / "on_slurm.py").write_text(recipe.replace(" = 16\n", " = 1\n"))
    survey().to_csv(tmp_path / "table.csv", index=False)
    line = "on_slurm.py fit table.csv --responses Zn,cd,Cu --learners ridge --out run"
    path = f"{tmp_path}{os.pathsep}{os.environ['PATH']}"
    job = start(*line.split(), cwd=tmp_path, PATH=path, DASK_JOBQUEUE__SLURM__INTERFACE="lo")
    said = job.communicate(timeout=300)[1]
    assert job.returncode == 0, said
    assert "tls://127.0.0.1" in (tmp_path / "jobs").read_text()
    chain_pipeline(tmp_path / "table.csv", RESPONSES, tmp_path / "here", client=threads, learners=["ridge"])
    assert products(tmp_path / "run") == products(tmp_path / "here")
