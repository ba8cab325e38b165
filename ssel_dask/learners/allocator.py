"""Keep freed matrices' memory for the next ones."""

import numpy as np

# Under glibc's limit of 32 MiB for the sizes that it adapts to.
_BYTES = 24 * 2**20


def reuse_freed_memory() -> None:
    """glibc hands back any block as large as the largest yet freed, and the next must be paged in afresh.

    That takes a quarter of a kernel learner's time. Freeing one large block, never touched, ends it.
    See M_MMAP_THRESHOLD in mallopt(3). Other allocators are unaffected.
    """
    np.empty(_BYTES, np.uint8)
