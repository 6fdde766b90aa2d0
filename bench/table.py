"""What the benchmarks share besides timing: their command line, and their rows of results."""

import argparse
import csv
import math
import re
import statistics
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

Cell = str | float
Row = Mapping[str, Cell]


def parser_for(description: str, has_cases: bool = True) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    if has_cases:
        parser.add_argument("pattern", nargs="?", default="", help="a regular expression for names")
    parser.add_argument("--csv", type=Path, help="also append the rows to this file")
    return parser


def compared(figure: str, ours: float, peer: float, unit: str = "ms") -> dict[str, float]:
    """The columns of a figure for which less is better. So a ratio above 1 is in our favour."""
    return {
        f"{figure} ({unit})": ours,
        f"XLA {figure.lower()} ({unit})": peer,
        f"{figure} ratio": peer / ours,
    }


def show(cell: Cell) -> str:
    """A number has three significant digits or no fraction, and NaN stands for no figure."""
    if isinstance(cell, str):
        return cell
    if math.isnan(cell):
        return ""
    return f"{cell:.0f}" if cell >= 99.95 else f"{cell:#.3g}"


def markdown_line(cells: Iterable[Cell]) -> str:
    return f"| {' | '.join(map(show, cells))} |"


def markdown_heading(row: Row) -> str:
    rules = ("---" if isinstance(cell, str) else "--:" for cell in row.values())
    return f"{markdown_line(row)}\n|{'|'.join(rules)}|"


def markdown(rows: Sequence[Row]) -> str:
    return "\n".join([markdown_heading(rows[0]), *(markdown_line(row.values()) for row in rows)])


def summary(rows: Sequence[Row], column: str) -> dict[str, Cell]:
    """Of a column of ratios. A mean alone would hide the losses."""
    ratios = [float(row[column]) for row in rows]
    worst = min(rows, key=lambda row: float(row[column]))
    return {
        "Geometric mean": statistics.geometric_mean(ratios),
        "Median": statistics.median(ratios),
        "Worst": worst[column],
        "Worst case": next(iter(worst.values())),
    }


def summarize(rows: Sequence[Row]) -> str:
    """A table with a line for each column of ratios that was measured."""
    columns = [name for name, cell in rows[0].items() if name.endswith(" ratio") and show(cell)]
    return markdown([{f"Over {len(rows)} cases": name, **summary(rows, name)} for name in columns])


def read_csv(path: Path) -> list[Row]:
    with path.open(newline="") as file:
        names, *lines = csv.reader(file, quoting=csv.QUOTE_NONNUMERIC)
    return [dict(zip(names, line, strict=True)) for line in lines]


class Table:
    """Prints each row in Markdown as soon as it is measured."""

    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.rows: list[Row] = []

    def select(self, names: Iterable[str]) -> list[str]:
        """The names that the command line asks for."""
        chosen = [name for name in names if re.search(self.options.pattern, name)]
        if not chosen:
            raise SystemExit(f"no name matches '{self.options.pattern}'")
        return chosen

    def add(self, row: Row) -> None:
        if not self.rows:
            print(markdown_heading(row))
        print(markdown_line(row.values()), flush=True)
        self.rows.append(row)
        if self.options.csv:
            self.append_to_csv(row)

    def append_to_csv(self, row: Row) -> None:
        with self.options.csv.open("a", newline="") as file:
            writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
            if file.tell() == 0:
                writer.writerow(row)
            writer.writerow(c if isinstance(c, str) else float(f"{c:.4g}") for c in row.values())
