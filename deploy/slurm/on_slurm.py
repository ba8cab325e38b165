#!/usr/bin/env python
# Any ssel-dask command that takes a cluster, with its workers as SLURM jobs. It needs dask-jobqueue.
# Edit the sizes, activate the environment, and from a folder that every node sees:
#   sbatch on_slurm.py fit assays.parquet --responses @targets.txt --out run
#   ssel-dask status run --wait
#
# This job holds the scheduler and the table, so it must last as long as the fit.
# fmt: off
#SBATCH --job-name=ssel-dask --cpus-per-task=2 --mem=16G --time=2-00:00:00
# fmt: on

import sys

from dask_jobqueue import SLURMCluster

from ssel_dask.cli import main

MOST_JOBS = 16
CORES = 16

with (
    SLURMCluster(
        cores=CORES,
        processes=CORES,  # One thread a process.
        memory=f"{4 * CORES}GB",
        walltime="04:00:00",
        # A worker retires before SLURM kills it, and a new job takes its place.
        worker_extra_args=[
            "--lifetime",
            "225m",
            "--lifetime-stagger",
            "10m",
            "--dashboard-address",
            "127.0.0.1:0",
        ],
        job_script_prologue=["export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1"],
        # TLS with a new key, so that other users of the network cannot run code as you.
        security=True,
        shared_temp_directory=".",
        scheduler_options={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    ) as cluster,
    cluster.get_client(),
):
    cluster.adapt(minimum_jobs=1, maximum_jobs=MOST_JOBS)
    main(sys.argv[1:])
