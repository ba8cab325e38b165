"""The record at the root of a store: which run this is, and how far it has come."""

import platform
from functools import cache
from importlib.metadata import version

from msgspec import Struct

from ssel_dask.errors import StoreError
from ssel_dask.options.settings import Settings
from ssel_dask.store.formats import FORMAT, READABLE
from ssel_dask.store.groups import METADATA, Checksums, Group
from ssel_dask.version import __version__

FORMAT_ATTRIBUTE = "ssel_dask_format"

_LIBRARIES = ("numpy", "scipy", "pandas", "scikit-learn", "lightgbm", "dask", "distributed", "zarr")


class Finish(Struct, frozen=True, rename={"calls": "legs"}):
    calls: int
    """The fit, and each resume."""
    last_iteration: int


class Header(Struct, frozen=True, rename={"sweep_limits": "legs", "published_calls": "published_legs"}):
    run_id: str
    data_digest: str
    settings: Settings
    versions: dict[str, str]
    sweep_limits: list[int]
    """The most sweeps that the fit, and then each resume, may add."""
    checksums: Checksums | None = None
    """Of the inputs. None while they are being written."""
    finish: Finish | None = None
    """The latest complete result. It stays usable while a resume is under way."""
    published_calls: int = 0
    """How many of those had their products written too. Until then, the same resume again adds nothing."""
    format: int = 1
    """Of the inputs. Each stage states its own, since a later release may have resumed the run."""

    @property
    def done(self) -> bool:
        return self.finish is not None and self.finish.calls == len(self.sweep_limits)

    @property
    def published(self) -> bool:
        return self.done and self.published_calls == len(self.sweep_limits)


def read_header(root: Group) -> Header:
    attributes = root.attributes()
    if attributes is None and set(root.folder.names(root.path)) - {"scratch"}:
        raise root.damage(METADATA, "is missing")
    if attributes is None or FORMAT_ATTRIBUTE not in attributes:
        raise StoreError(f"There is no run in {root.folder.location}. Give the folder that fit wrote.")
    if attributes[FORMAT_ATTRIBUTE] not in READABLE:
        raise StoreError(
            f"The run in {root.folder.location} has store format {attributes[FORMAT_ATTRIBUTE]}, from a "
            f"newer release. ssel-dask {__version__} reads up to format {FORMAT}: upgrade it."
        )
    return root.record(attributes, Header)


def write_header(root: Group, header: Header) -> None:
    root.commit(header, **{FORMAT_ATTRIBUTE: FORMAT})


@cache
def library_versions() -> dict[str, str]:
    return {"ssel-dask": __version__, "python": platform.python_version()} | {
        name: version(name) for name in _LIBRARIES
    }
