"""Two network namespaces with a cable between them, which MPI takes for two machines."""

import contextlib
import os
import subprocess

import pytest

# From the range that is reserved for documentation. Nothing outside the namespaces can see them.
ADDRESSES = ["192.0.2.1", "192.0.2.2"]
CABLE = "cable"

# Takes ssh's arguments. Each machine has a name of its own, or else MPI would share memory.
SHELL = """#!/bin/sh
while [ "${{1#-}}" != "$1" ]; do shift; done
host=$1
shift
exec ip netns exec {prefix}$host unshare --uts sh -c "hostname $host; $*"
"""


def ip(arguments):
    subprocess.run(["ip", *arguments.split()], check=True, capture_output=True)


@contextlib.contextmanager
def two_machines(folder):
    """Gives the path of a remote shell that reaches them."""
    prefix = f"xla-exec-{os.getpid()}-"
    first, second = names = [prefix + address for address in ADDRESSES]
    with contextlib.ExitStack() as stack:
        try:
            for name in names:
                ip(f"netns add {name}")
                stack.callback(ip, f"netns delete {name}")
            ip(f"link add {CABLE} netns {first} type veth peer name {CABLE} netns {second}")
        except subprocess.CalledProcessError as error:
            pytest.skip(f"cannot make network namespaces: {error.stderr.decode()}")
        for name, address in zip(names, ADDRESSES, strict=True):
            ip(f"-n {name} address add {address}/24 dev {CABLE}")
            ip(f"-n {name} link set {CABLE} up")
            ip(f"-n {name} link set lo up")
        shell = folder / "remote-shell"
        shell.write_text(SHELL.format(prefix=prefix))
        shell.chmod(0o755)
        yield str(shell)
