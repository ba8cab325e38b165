"""One response's rows of a long product, so that the page and the CSV files cannot disagree."""

from collections.abc import Iterator
from typing import Any

from ssel_dask.products.stitched import LONG_PRODUCTS, Stitched


def leading_parts(product: str, chosen: Stitched) -> Iterator[dict[str, Any]]:
    """By column name, for the dataset that the response's predictions come from first."""
    build, columns = LONG_PRODUCTS[product]
    dataset = chosen.inputs.schema.datasets[chosen.result.datasets[0].dataset]
    parts = (dict(zip((name for name, _ in columns), part, strict=True)) for part in build(chosen))
    return (part for part in parts if part["dataset"] == dataset)
