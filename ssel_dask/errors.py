"""The errors that users see. Each message names the value at fault and the remedy."""

import errno
from collections.abc import Iterable
from difflib import get_close_matches


class SselError(Exception):
    """Base of every error that ssel-dask raises on purpose."""


class InputError(SselError, ValueError):
    """A table, option or path that cannot be used. The command exits with status 2."""


class StoreError(InputError):
    """A stored run that is missing, damaged, unfinished or from a newer release."""


class DamageError(StoreError):
    """A stored run with an object that is missing or has changed."""


class UntrustedError(InputError):
    """A stored run whose estimators would run code when loaded."""


class BusyError(InputError):
    """Another fit is writing this run."""


class ClusterError(SselError, RuntimeError):
    """A cluster that cannot be reached, or cannot do this run's work."""


class FitError(SselError, RuntimeError):
    """No response could be fitted."""


def is_shortage(error: BaseException) -> bool:
    """Lack of memory or disk is no learner's fault, and going on without one would change the numbers."""
    shortages = (errno.ENOSPC, errno.EDQUOT, errno.EMFILE, errno.ENOMEM)
    return isinstance(error, MemoryError) or (isinstance(error, OSError) and error.errno in shortages)


def nearest(name: str, known: Iterable[str]) -> str:
    """A sentence that suggests the closest known name, with a leading space."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    closest = get_close_matches(name.casefold(), by_folded, n=1, cutoff=0)
    return f" The nearest is {by_folded[closest[0]]!r}." if closest else ""


def some(names: Iterable[object], most: int = 5) -> str:
    """The first few of a list that may be thousands long."""
    texts = [str(name) for name in names]
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest
