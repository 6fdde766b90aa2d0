"""Gives modules to the real NVRTC and ptxas, for each architecture that is promised.

    python toolkit.py FOLDER    checks every module that the simulated driver has left there

A module is CUDA C under a comment that holds the options which the plugin gave to NVRTC.
"""

import ctypes
import functools
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ARCHITECTURES = (80, 90, 120)
BUILD = Path(os.environ.get("XLA_EXEC_BUILD", Path(__file__).resolve().parents[2] / "build"))


class RefusedError(Exception):
    pass


@functools.cache
def root():
    """Of the toolkit that the build was configured with."""
    return Path(re.findall(r'#define CUDA_ROOT "(.*)"', (BUILD / "config.h").read_text())[0])


@functools.cache
def library(name):
    """The development link leads to the version of the headers."""
    folders = ("lib64", "lib", "lib64/stubs", "lib/stubs", "lib/x86_64-linux-gnu")
    paths = (root() / folder / f"lib{name}.so" for folder in folders)
    return ctypes.CDLL(next(path for path in paths if path.exists()))


def fetch(program, what):
    nvrtc, size = library("nvrtc"), ctypes.c_size_t()
    getattr(nvrtc, f"nvrtcGet{what}Size")(program, ctypes.byref(size))
    text = ctypes.create_string_buffer(size.value + 1)
    getattr(nvrtc, f"nvrtcGet{what}")(program, text)
    return text.value.decode()


def to_ptx(module, arch):
    nvrtc, program = library("nvrtc"), ctypes.c_void_p()
    given = re.findall(r"--\S+", module.partition("\n")[0])
    options = [re.sub(r"sm_\d+", f"compute_{arch}", option).encode() for option in given]
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), module.encode(), b"module.cu", 0, None, None)
    try:
        listed = (ctypes.c_char_p * len(options))(*options)
        if nvrtc.nvrtcCompileProgram(program, len(options), listed):
            raise RefusedError(f"NVRTC, sm_{arch}: {fetch(program, 'ProgramLog')[:2000]}")
        return fetch(program, "PTX")
    finally:
        nvrtc.nvrtcDestroyProgram(ctypes.byref(program))


def assemble(module, arch):
    """Returns how many bytes each kernel spills."""
    command = [root() / "bin/ptxas", "--verbose", f"--gpu-name=sm_{arch}", "-o", os.devnull, "-"]
    done = subprocess.run(command, input=to_ptx(module, arch), capture_output=True, text=True)
    if done.returncode:
        raise RefusedError(f"ptxas, sm_{arch}: {done.stderr[:2000]}")
    report = re.findall(r"Function properties for (\w+)\n.* (\d+) bytes spill stores", done.stderr)
    return {name: int(size) for name, size in report}


def in_parallel(function, items):
    with ThreadPoolExecutor(int(os.environ.get("JOBS", len(os.sched_getaffinity(0))))) as pool:
        return list(pool.map(function, items))


def is_accepted(path):
    try:
        for arch in ARCHITECTURES:
            assemble(path.read_text(), arch)
    except RefusedError as error:
        print(f"{path}: {error}")
        return False
    return True


def main(folder):
    verdicts = in_parallel(is_accepted, sorted(Path(folder).glob("*.cu")))
    names = ", ".join(f"sm_{arch}" for arch in ARCHITECTURES)
    print(f"NVRTC and ptxas accept {sum(verdicts)} of {len(verdicts)} modules for {names}")
    return 0 if verdicts and all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]) if len(sys.argv) == 2 else __doc__)
