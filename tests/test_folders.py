"""Local writes last through a power cut, and one fit at a time makes them."""

import os
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest

from ssel_dask.errors import BusyError
from ssel_dask.store import claim as claims
from ssel_dask.store import folder_at
from ssel_dask.store.claim import Holder, claiming, live_holder
from ssel_dask.store.folders import CLAIMS, PARTIAL, LocalFolder
from tests.support import ROOT


def test_bytes_are_synced_before_their_name_and_each_name_before_the_write_returns(tmp_path, monkeypatch):
    file, synced = tmp_path / "run/a/b/file", []

    def record(descriptor):
        found = os.fstat(descriptor)
        synced.append((found.st_ino, file.exists()))

    monkeypatch.setattr("ssel_dask.store.disk.sync", record)
    folder = folder_at(tmp_path / "run")
    folder.create()
    folder.write("a/b/file", b"bytes")
    folders = [(path.stat().st_ino, True) for path in file.parents[:3]]
    assert synced == [(tmp_path.stat().st_ino, False), (file.stat().st_ino, False), *folders]
    folder.remove("a/b/file")
    assert synced[-1] == (file.parent.stat().st_ino, False)


def test_a_fit_clears_a_dead_writers_partial_file_and_not_a_live_ones(tmp_path):
    dying = (
        "import os, sys, pathlib, ssel_dask.store.disk as disk\n"
        "with disk.replacing(pathlib.Path(sys.argv[1])) as partial: partial.touch(); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", dying, tmp_path / "lost.csv"], cwd=ROOT, check=True)
    assert list(tmp_path.glob(f"{PARTIAL}*"))
    with folder_at(tmp_path).writing("predicted.csv") as stream, claiming(folder_at(tmp_path)):
        stream.write(b"rows")  # The fit ends first.
    assert os.listdir(tmp_path) == ["predicted.csv"]


def lapse(folder, claim):
    """As if its fit had slept for an hour."""
    claim._renewed -= 3600
    holder = msgspec.structs.replace(Holder.this_process(), renewed=claim._renewed)
    Path(folder.location, claim._holder).write_bytes(msgspec.json.encode(holder))


def test_a_renewal_that_lands_after_a_takeover_revives_nothing(tmp_path, monkeypatch):
    folder, write = folder_at(tmp_path), LocalFolder.write
    with claiming(folder) as first:
        second = claims.Claim(folder)

        def late(folder, key, data):
            if key == first._holder:
                lapse(folder, first)
                second._acquire()
            write(folder, key, data)

        monkeypatch.setattr(LocalFolder, "write", late)
        first._try_to_renew()
        monkeypatch.undo()
        with pytest.raises(BusyError, match="taken over"):
            first.confirm()
        second.confirm()
        assert {name.partition(".")[0] for name in folder.names(CLAIMS)} == {second._name}


def test_a_lapsed_claim_is_kept_unless_another_fit_has_seen_it_lapse(tmp_path):
    folder = folder_at(tmp_path)
    with claiming(folder) as claim:
        lapse(folder, claim)
        claim.confirm()
        assert live_holder(folder)
        lapse(folder, claim)
        claims.Claim(folder)._announce()
        with pytest.raises(BusyError, match="taken over"):
            claim.confirm()


def test_a_file_that_windows_holds_open_is_replaced_once_it_is_closed(tmp_path, monkeypatch):
    folder, replace, refusals = folder_at(tmp_path), os.replace, [5, 32]

    def as_on_windows(source, target):
        if refusals:
            error = PermissionError("Access is denied")
            error.winerror = refusals.pop()
            raise error
        replace(source, target)

    monkeypatch.setattr(os, "replace", as_on_windows)
    folder.write("a.csv", b"first")
    monkeypatch.setattr("ssel_dask.store.disk._HELD_OPEN_SECONDS", 0.05)
    refusals += [32] * 100
    with pytest.raises(PermissionError, match="open in another program"):
        folder.write("a.csv", b"second")
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"first"]
