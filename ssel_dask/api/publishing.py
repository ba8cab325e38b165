"""Writing a finished run's tables and report."""

from ssel_dask.fit.lifecycle import Products
from ssel_dask.products.catalogue import PRODUCT_FILES, REPORT, write_tables
from ssel_dask.store import Store
from ssel_dask.threads import one_blas_thread


@one_blas_thread()
def write_products(store: Store) -> None:
    from ssel_dask.report import render_report

    write_tables(store)
    store.folder.write(REPORT, render_report(store).encode())


PRODUCTS = Products(PRODUCT_FILES, write_products)
