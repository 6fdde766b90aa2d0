"""Times the xla-host on PATH from start to exit, and weighs the plugin without its symbols."""

import subprocess
import tempfile
from pathlib import Path

import xla_exec
from table import Table, parser_for
from timing import time_calls, typical

SOFTMAX = Path(__file__).resolve().parents[1] / "examples/softmax.mlir"


def time_host(*arguments: str, count: int) -> float:
    def run() -> None:
        subprocess.run(["xla-host", *arguments], check=True, stdout=subprocess.DEVNULL)

    return typical(time_calls(run, count))


def time_compile(text: str, *options: str, count: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        program = Path(folder, "program.mlir")
        program.write_text(text)
        return time_host("compile", str(program), "-o", f"{folder}/saved", *options, count=count)


def stripped_size(library: str) -> int:
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "stripped")
        subprocess.run(["strip", "-o", copy, library], check=True)
        return copy.stat().st_size


def main() -> None:
    table = Table(parser_for(__doc__, has_cases=False).parse_args())
    seconds = time_host("run", str(SOFTMAX), "[[1, 2, 3], [0, 0, 0]]", count=300)
    size = stripped_size(xla_exec.plugin_path())
    table.add({"Start to exit (ms)": 1e3 * seconds, "Stripped plugin (MB)": size / 1e6})


if __name__ == "__main__":
    main()
