"""Runs files of JAX's own test suite on xla_exec and on XLA:CPU, and compares the outcomes.

FOLDER holds tests/, conftest.py and pyproject.toml from JAX's repository, at the tag of the
installed version. Each outcome is saved as it arrives, so a crash costs one test, and a second run
goes on from where the first one stopped.
"""

import argparse
import collections
import json
import os
import re
import subprocess
import sys
from pathlib import Path

# Files for other hardware, and those that start several processes with a launcher of their own.
NOT_FOR_A_CPU = re.compile(r"gpu|tpu|triton|mosaic|cudnn|magma|^multiprocess/")
PLATFORMS = ["xla_exec", "cpu"]
OUTCOMES = ["passed", "failed", "skipped"]
LEAST_SHARE = 0.998
SECONDS_PER_TEST = 900

# Tests of XLA's own text or flags, which say nothing about another compiler.
LEFT_OUT = Path(__file__).with_name("jax_suite_left_out.txt")


def find_files(folder):
    paths = (path.relative_to(folder / "tests") for path in folder.glob("tests/**/*_test.py"))
    names = (str(path).removesuffix("_test.py") for path in paths)
    return sorted(name for name in names if not NOT_FOR_A_CPU.search(name))


def log_path(results, name, platform):
    return results.resolve() / f"{name.replace('/', '.')}.{platform}.jsonl"


def read_log(path):
    """The last record of each test."""
    lines = path.read_text().splitlines() if path.exists() else []
    return {record["test"]: record for record in map(json.loads, lines)}


def write_log(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))


def mark(log, is_quick):
    """The file that says that a run has come to its end."""
    return log.with_suffix(".quick" if is_quick else ".done")


class Recorder:
    """A pytest plugin that runs the tests which its log lacks, and adds them to it."""

    def __init__(self, log, left_alone):
        self.log, self.left_alone = log, left_alone
        self.reports = []

    def record(self, test, outcome, why):
        with self.log.open("a") as log:
            print(json.dumps({"test": test, "outcome": outcome, "why": why}), file=log)

    def pytest_collection_modifyitems(self, items):
        done = read_log(self.log).keys() | self.left_alone
        items[:] = [item for item in items if item.nodeid not in done]

    def pytest_runtest_logstart(self, nodeid):
        self.reports.clear()
        self.record(nodeid, "failed", "crashed or hung")

    def pytest_runtest_logreport(self, report):
        self.reports.append(report)

    def pytest_runtest_logfinish(self, nodeid):
        for outcome in ("failed", "skipped"):
            for report in self.reports:
                if report.outcome == outcome:
                    return self.record(nodeid, outcome, report.longreprtext[-3000:])
        return self.record(nodeid, "passed", "")


def run_in_this_process(name, log, is_quick):
    import pytest

    options = ["-q", "--tb=short", "--no-summary", "-p", "no:cacheprovider", "--assert=plain"]
    options += ["--capture=no"]  # JAX's tests read the stdout that they saw at import
    options += [f"--timeout={SECONDS_PER_TEST}", "--timeout-method=thread"]
    ours = read_log(log_path(log.parent, name, "xla_exec")) if is_quick else {}
    passed = {test for test, record in ours.items() if record["outcome"] == "passed"}
    status = pytest.main([f"tests/{name}_test.py", *options], [Recorder(log, passed)])
    if status.name not in ("OK", "TESTS_FAILED", "NO_TESTS_COLLECTED"):
        sys.exit(status)
    mark(log, is_quick).touch()


def run_file(folder, name, platform, log, is_quick):
    """Starts a new process after each crash, for as long as that makes progress."""
    command = [sys.executable, Path(__file__).resolve(), ".", name, "--child", log]
    command += ["--quick"] if is_quick else []
    environment = os.environ | {"JAX_PLATFORMS": platform}
    # A file's own request is ignored if one of its imports has started the backend.
    source = (folder / f"tests/{name}_test.py").read_text()
    if request := re.search(r"^jtu.request_cpu_devices\((\d+)\)", source, re.MULTILINE):
        environment["JAX_NUM_CPU_DEVICES"] = request[1]
    while not (mark(log, is_quick).exists() or mark(log, False).exists()):
        count = len(read_log(log))
        child = subprocess.run(
            command, cwd=folder, env=environment, capture_output=True, errors="replace"
        )
        if not mark(log, is_quick).exists() and len(read_log(log)) == count:
            sys.exit(f"{name} does not start on {platform}:\n{child.stdout}{child.stderr}")


def forget_all_but_passes(log):
    write_log(log, (record for record in read_log(log).values() if record["outcome"] == "passed"))
    for is_quick in (False, True):
        mark(log, is_quick).unlink(missing_ok=True)


def print_row(name, counts):
    cells = [counts[platform, outcome] for platform in PLATFORMS for outcome in OUTCOMES]
    print("|", " | ".join(map(str, [name, *cells, counts["left out"], counts["lost"]])), "|")


def compare(results, names):
    """Prints a table, and returns the share of XLA:CPU's passes that are ours too.

    A test that passes here, and that XLA:CPU was spared, counts as one of its passes.
    """
    left_out = re.findall(r"^[^#\s]\S*", LEFT_OUT.read_text(), re.MULTILINE)
    total, losses = collections.Counter(), []
    print("| File | Passed | Failed | Skipped | XLA:CPU: passed | failed | skipped ", end="")
    print("| Left out | Lost |\n|---" + "|--:" * 8 + "|")
    for name in names:
        ours, theirs = logs = [read_log(log_path(results, name, p)) for p in PLATFORMS]
        counts = collections.Counter(
            (platform, record["outcome"])
            for platform, log in zip(PLATFORMS, logs, strict=True)
            for record in log.values()
        )
        for test, record in theirs.items():
            outcome = ours.get(test, {"outcome": "not run"})["outcome"]
            if record["outcome"] == "passed" and outcome != "passed":
                is_left_out = any(re.search(f"::{pattern}$", test) for pattern in left_out)
                counts["left out" if is_left_out else "lost"] += 1
                losses += [] if is_left_out else [f"{outcome}: {test}"]
        counts["passed here or lost"] = counts["lost"] + sum(
            record["outcome"] == theirs.get(test, record)["outcome"] == "passed"
            for test, record in ours.items()
        )
        print_row(name, counts)
        total += counts
    print_row("all", total)
    print(*losses, sep="\n")
    return 1 - total["lost"] / max(total["passed here or lost"], 1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("files", nargs="*", help="lax, for tests/lax_test.py; none for all")
    parser.add_argument("--results", type=Path, default=Path("build/jax-suite"))
    parser.add_argument("--platform", choices=PLATFORMS, help="run on this one only")
    parser.add_argument("--retry", action="store_true", help="run again what did not pass")
    parser.add_argument("--quick", action="store_true", help="spare XLA:CPU what passes here")
    parser.add_argument("--child", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_intermixed_args()
    if options.child:
        return run_in_this_process(options.files[0], options.child, options.quick)

    options.files = options.files or find_files(options.folder)
    options.results.mkdir(parents=True, exist_ok=True)
    for name in options.files:
        for platform in [options.platform] if options.platform else PLATFORMS:
            log = log_path(options.results, name, platform)
            if options.retry:
                forget_all_but_passes(log)
            is_quick = options.quick and platform == "cpu"
            ours = read_log(log_path(options.results, name, "xla_exec")).values()
            if not (is_quick and ours and all(record["outcome"] == "passed" for record in ours)):
                run_file(options.folder, name, platform, log, is_quick)
    if not options.platform:
        share = compare(options.results, options.files)
        print(f"{share:.3%} of the tests that pass on XLA:CPU pass on xla_exec")
        sys.exit(share < LEAST_SHARE)


if __name__ == "__main__":
    main()
