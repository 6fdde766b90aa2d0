"""Writes the figures of docs/figures/ into docs/performance.md, its chart and the README.

scripts/figures runs this. A page marks the place of each block of figures with two comments.
"""

import argparse
import json
import os
import platform
import re
import statistics
import textwrap
from collections.abc import Callable, Sequence
from importlib.metadata import version
from pathlib import Path

from chart import draw_ratios
from table import Row, markdown, read_csv, show, summarize, summary

ROOT = Path(__file__).resolve().parents[1]
DOCS = ROOT / "docs"
DATA = DOCS / "figures"
MACHINES = DATA / "machines.json"
BLOCK = re.compile(r"(<!-- figures: ([\w-]+) -->\n).*?(<!-- end -->)", re.DOTALL)

Rows = Sequence[Row]


def describe_machine() -> str:
    facts = dict(re.findall(r"^(.*?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    flags = facts.get("flags", "").split()
    traits = [platform.machine(), "AVX-512" if "avx512f" in flags else "no AVX-512"]
    if "hypervisor" in flags:
        traits.append("virtual")
    processor = facts.get("model name", "an unnamed processor")
    return (
        f"{len(os.sched_getaffinity(0))} cores of {processor} ({', '.join(traits)}),"
        f" with xla-exec {version('xla-exec')} and JAX {version('jax')}"
    )


def read_machines() -> dict[str, str]:
    """The machine and the versions that each section was measured with."""
    machines: dict[str, str] = json.loads(MACHINES.read_text())
    return machines


def note_machine(section: str) -> None:
    machines = read_machines() | {section: describe_machine()}
    MACHINES.write_text(json.dumps(machines, indent=2, sort_keys=True) + "\n")


def only(rows: Rows, *columns: str) -> Rows:
    return [{column: row[column] for column in columns} for row in rows]


def ratios_by_name(rows: Rows, columns: dict[str, str]) -> str:
    return markdown([{"Ratio": name, **summary(rows, f"{c} ratio")} for name, c in columns.items()])


def models_headline(rows: Rows) -> str:
    columns = {
        "Run speed against XLA:CPU": "Run",
        "Run speed against the fastest peer": "Lead",
        "Compile speed against XLA:CPU": "Compile",
    }
    return (
        f"These ratios are over {len(rows)} pieces of real models, and above 1 is better. The peers"
        " are XLA:CPU,\nPyTorch and ONNX Runtime. xla-exec was tuned on these models, so yours may"
        f" gain less.\n\n{ratios_by_name(rows, columns)}"
    )


def programs_headline(rows: Rows) -> str:
    columns = {"Compile speed": "Compile", "Run speed": "Run", "Memory saving": "Memory"}
    return (
        f"These are ratios to XLA:CPU over {len(rows)} programs of many kinds, such as small loops,"
        f" indexing and\nlinear algebra.\n\n{ratios_by_name(rows, columns)}"
    )


def models(rows: Rows) -> str:
    times = [column for column in rows[0] if column.lower().endswith("run (ms)")]
    return f"{summarize(rows)}\n\n{markdown(only(rows, 'Program', *times, 'Lead ratio'))}"


def programs(rows: Rows) -> str:
    ratios = {
        str(row["Program"]): {f.lower(): float(row[f"{f} ratio"]) for f in ("Compile", "Run")}
        for row in rows
    }
    (DATA / "programs.svg").write_text(draw_ratios(ratios, ("compile", "run")))
    chart = "![The compile and run ratios of each program](figures/programs.svg)"
    return f"{summarize(rows)}\n\n{chart}"


def sweep(rows: Rows) -> str:
    losses = sorted((r for r in rows if float(r["Run ratio"]) < 1), key=lambda r: r["Run ratio"])
    numpy = [{**r, "NumPy ratio": float(r["NumPy (ms)"]) / float(r["Run (ms)"])} for r in rows]
    numpy = [row for row in numpy if show(row["NumPy ratio"])]
    parts = [
        summarize(rows),
        f"xla-exec is the slower in {len(losses)} cases.",
        markdown(only(losses, "Program", "Run (ms)", "Run ratio")) if losses else "",
        f"{len(numpy)} cases are also timed in NumPy or SciPy, whose calls cost less than JAX's.",
        summarize(only(numpy, "Program", "NumPy ratio")),
    ]
    return "\n\n".join(filter(None, parts))


def ops(rows: Rows) -> str:
    kinds: dict[str, list[Row]] = {}
    for row in rows:
        kinds.setdefault(str(row["Kind"]), []).append(row)
    return markdown(
        [
            {"Run ratio": f"{kind} ({len(cases)})", **summary(cases, "Run ratio")}
            for kind, cases in (*kinds.items(), ("All", rows))
        ]
    )


def accuracy(rows: Rows) -> str:
    lines = []
    for column in list(rows[0])[1:]:
        errors = {row["Function"]: float(row[column]) for row in rows if show(row[column])}
        worst = max(errors, key=errors.__getitem__)
        figures = {"Median": statistics.median(errors.values()), "Worst": errors[worst]}
        lines.append({f"Over {len(rows)} functions": column, **figures, "Worst case": worst})
    return markdown(lines)


def gpu_compile(rows: Rows) -> str:
    times = {row["Program"]: float(row["Compile (s)"]) for row in rows}
    slowest = max(times, key=times.__getitem__)
    return (
        f"The median program takes {show(statistics.median(times.values()))} s. The slowest is"
        f" `{slowest}`, which takes {show(times[slowest])} s."
    )


def tensorflow(rows: Rows) -> str:
    table = only(
        rows,
        "Model",
        "Tracing (ms)",
        "First step (ms)",
        "First step ratio",
        "Step (ms)",
        "Step ratio",
    )
    return f"{markdown(table)}\n\nThe version of TensorFlow was {rows[0]['TensorFlow']}."


# What the page shows of each section's rows.
SECTIONS: dict[str, Callable[[Rows], str]] = {
    "models": models,
    "decode": markdown,
    "programs": programs,
    "sweep": sweep,
    "ops": ops,
    "eager": markdown,
    "scaling": markdown,
    "host": markdown,
    "devices": markdown,
    "sharded": markdown,
    "objects": markdown,
    "tensorflow": tensorflow,
    "gpu-compile": gpu_compile,
    "accuracy": accuracy,
}


# What the README shows of some.
HEADLINES: dict[str, Callable[[Rows], str]] = {
    "models-headline": models_headline,
    "programs-headline": programs_headline,
}


def render(block: str) -> str:
    section = block.removesuffix("-headline")
    path = DATA / f"{section}.csv"
    if not path.exists():
        return "This has not been measured. `scripts/figures` measures it."
    show_rows = HEADLINES.get(block) or SECTIONS[section]
    source = f"Measured on {read_machines()[section]}."
    if block not in HEADLINES:
        source += f" All the figures are in [{path.name}](figures/{path.name})."
    return f"{show_rows(read_csv(path))}\n\n{textwrap.fill(source, 100, break_on_hyphens=False)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--measured", choices=SECTIONS, help="a section that was just run here")
    options = parser.parse_args()
    if options.measured:
        note_machine(options.measured)
    for page in (DOCS / "performance.md", ROOT / "README.md"):
        page.write_text(BLOCK.sub(lambda m: f"{m[1]}{render(m[2])}\n{m[3]}", page.read_text()))


if __name__ == "__main__":
    main()
