"""What a notation's toolkit does, and running it on many entries."""

from importlib import import_module
from threading import Lock
from typing import Literal, NamedTuple, Protocol, TypeAlias, cast

from cachetools import LRUCache

from ssel_dask.arrays import Floats, Ints
from ssel_dask.errors import InputError

Kind: TypeAlias = Literal["smiles", "formula"]

_MODULES = {"smiles": "molecules", "formula": "formulas"}
_ENTRIES_PER_TASK = 100
_REMEMBERED = 100_000
"""Under 2 kB each. A fit, its outer folds and its predictions then share one computation."""


class Description(NamedTuple):
    descriptors: Floats
    parts: Ints
    """The codes of its substructures or elements, ascending."""
    amounts: Floats

    @property
    def composition(self) -> bytes:
        """The same for other spellings of an entry, and for its mirror image."""
        return self.parts.tobytes() + self.amounts.tobytes()


class Toolkit(Protocol):
    PACKAGE: str
    PROBES: tuple[str, ...]
    """Entries whose values a run stores, to notice a later toolkit that computes something else."""
    ENTRIES_PER_PROCESS: int
    """Fewer take less time than a process takes to start."""

    def descriptor_names(self) -> list[str]: ...

    def parse(self, text: str) -> object | None: ...

    def describe(self, text: str) -> Description | None: ...

    def part_name(self, part: int, text: str) -> str:
        """What to call a part of this entry."""


_descriptions: LRUCache[tuple[Kind, str], Description | None] = LRUCache(_REMEMBERED)
_lock = Lock()


def toolkit(kind: Kind) -> Toolkit:
    try:
        return cast(Toolkit, import_module(f"{__package__}.{_MODULES[kind]}"))
    except ImportError as error:
        raise InputError(
            f"--{kind} needs the chem extra ({error}). In ssel-dask's source folder, run: "
            'pip install ".[chem]". Or, with its git URL: pip install "ssel-dask[chem] @ git+URL".'
        ) from error


def describe_all(kind: Kind, texts: list[str]) -> list[Description | None]:
    """None for an entry that cannot be parsed."""
    with _lock:
        known = {text: _descriptions[kind, text] for text in texts if (kind, text) in _descriptions}
    new = [text for text in dict.fromkeys(texts) if text not in known]
    computed = dict(zip(new, _compute(kind, new), strict=True))
    with _lock:
        _descriptions.update({(kind, text): description for text, description in computed.items()})
    known |= computed
    return [known[text] for text in texts]


def _compute(kind: Kind, texts: list[str]) -> list[Description | None]:
    from joblib import Parallel, cpu_count, delayed

    tools = toolkit(kind)
    processes = len(texts) // tools.ENTRIES_PER_PROCESS
    if processes < 2:
        return [tools.describe(text) for text in texts]
    # Unlike multiprocessing's, these workers do not import the user's script.
    parallel = Parallel(
        min(processes, cpu_count()), backend="loky", batch_size=_ENTRIES_PER_TASK, idle_worker_timeout=10
    )
    return parallel(delayed(tools.describe)(text) for text in texts)
