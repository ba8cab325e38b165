"""Rough milliseconds of one core for five folds and a final fit. They depend on the table's shape alone."""

from collections.abc import Callable

Milliseconds = Callable[[int, int], float]


def ridge(rows: int, columns: int) -> float:
    return 1.2 + rows * columns * (1e-4 + 6e-7 * min(rows, columns))


def forest(rows: int, columns: int) -> float:
    return 11 + min(rows, 5_000) * (0.03 + 0.009 * min(0.4 * columns, 48)) + 3e-5 * rows * columns


def boosting(rows: int, columns: int) -> float:
    screened = min(columns, max(100, rows / 2))
    return 20 + 0.03 * rows + screened * (0.35 + 0.0015 * rows) + 3e-5 * rows * columns


def process(by_rows: float, by_columns: float) -> Milliseconds:
    """In multiples of a process with one kernel and a scale for each column."""

    def milliseconds(rows: int, columns: int) -> float:
        tuning, solving = 7e-4 * min(rows, 192) ** 2, 1e-4 * min(rows, 1_500) ** 2
        through_centres = 300 + 0.06 * rows if rows > 1_500 else 0
        return by_rows * (5 + tuning + solving + through_centres) + by_columns * 5e-4 * rows * columns

    return milliseconds
