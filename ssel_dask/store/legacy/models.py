"""The learners' models of formats 1 and 2, as today's."""

from typing import Any


def upgraded(model: dict[str, Any]) -> Any:
    """``model["type"]`` is its tag. The result is a record, or its fields."""
    return model
