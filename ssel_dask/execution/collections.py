"""A function of tables, applied to a Dask dataframe's partitions or to an xarray Dataset's pixels."""

import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

Tabular = Callable[[pd.DataFrame], pd.DataFrame]


def _is_a(table: object, module: str, kind: str) -> bool:
    """Without importing the module: whoever has such an object has done that."""
    return module in sys.modules and isinstance(table, getattr(sys.modules[module], kind, ()))


def is_dask_frame(table: object) -> bool:
    return _is_a(table, "dask.dataframe", "DataFrame")


def is_cube(table: object) -> bool:
    return _is_a(table, "xarray", "Dataset")


def map_partitions(frame: Any, function: Tabular, ranked: Tabular | None = None) -> Any:
    """Lazily. ``function`` keeps the index, and is first tried on no rows. ``ranked`` reduces the results."""
    meta = function(frame._meta)
    mapped = frame.map_partitions(function, meta=meta, token="predict", clear_divisions=ranked is not None)
    return mapped.repartition(npartitions=1).map_partitions(ranked, meta=meta) if ranked else mapped


def each_partition(frame: Any, function: Callable[[pd.DataFrame, int], Any], client: Any) -> Iterator[Any]:
    """``function(partition, number)``, in order, for as many at a time as keep the cores busy."""
    import dask
    from dask.system import CPU_COUNT

    results = [dask.delayed(function)(part, number) for number, part in enumerate(frame.to_delayed())]
    step = 4 * max(sum(client.nthreads().values()) if client else 0, CPU_COUNT)
    for start in range(0, len(results), step):
        yield from dask.compute(*results[start : start + step], scheduler=client)


def read_parts(location: str) -> Any:
    import dask.dataframe as dd

    return dd.read_parquet(location)


def map_pixels(cube: Any, layers: Sequence[str], function: Tabular, meta: pd.DataFrame, letters: int) -> Any:
    """A Dataset with a layer for each column of ``meta``, lazy if ``layers`` are.

    A pixel with no data in any layer, such as one in the sea, is left empty. Words have a fixed number of
    ``letters``, since xarray would compute a layer of objects whole to save it.
    """
    import xarray as xr

    is_data = [name in cube.data_vars for name in layers]
    arrays = sorted((cube[name] for name in layers), key=lambda array: -array.ndim)
    kinds = {name: kind if kind in (bool, float) else f"U{letters}" for name, kind in meta.dtypes.items()}
    masks = [array.name for array in arrays if array.name in cube.data_vars or not any(is_data)]
    results = xr.apply_ufunc(
        partial(_on_block, function, [array.name for array in arrays], masks, kinds),
        *arrays,
        output_core_dims=[[]] * len(kinds),
        dask="parallelized",
        output_dtypes=list(kinds.values()),
        dask_gufunc_kwargs={"allow_rechunk": True},
        keep_attrs=False,
    )
    mapped = xr.Dataset(dict(zip(kinds, results, strict=True)), cube.coords, cube.attrs)
    for layer in mapped.data_vars.values():  # By the CF conventions, it names the map's projection.
        for ours, theirs in ((layer.attrs, arrays[0].attrs), (layer.encoding, arrays[0].encoding)):
            ours.update({name: theirs[name] for name in ("grid_mapping",) if name in theirs})
    return mapped


def _on_block(
    function: Tabular, names: list[str], masks: list[str], kinds: dict[str, Any], *layers: np.ndarray
) -> tuple[np.ndarray, ...]:
    blocks = np.broadcast_arrays(*layers)
    pixels = pd.DataFrame({name: block.ravel() for name, block in zip(names, blocks, strict=True)})
    has_data = pixels[masks].notna().any(axis=1).to_numpy()
    found, results = function(pixels[has_data]), []
    for name, kind in kinds.items():
        empty = False if np.dtype(kind) == bool else "" if np.dtype(kind).kind == "U" else np.nan
        result = np.full(len(pixels), empty, kind)
        result[has_data] = found[name].to_numpy(object if empty == "" else kind, na_value=empty)
        results.append(result.reshape(blocks[0].shape))
    return tuple(results)
