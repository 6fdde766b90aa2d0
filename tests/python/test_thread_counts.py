"""Whole programs, at sizes that are shared among threads, give the same bits on any number."""

import os

from workloads import WORKLOADS

DIGESTS = """
    import hashlib
    import jax, numpy as np
    from workloads import WORKLOADS
    for name, workload in WORKLOADS.items():
        function, arguments = workload.build(np.random.default_rng(0))
        results = jax.tree.leaves(jax.jit(function)(*arguments))
        print(name, hashlib.sha256(b"".join(np.asarray(x).tobytes() for x in results)).hexdigest())
"""


def test_the_benchmarks_results_do_not_depend_on_the_threads(run_python, pytestconfig):
    path = os.pathsep.join([str(pytestconfig.rootpath / "bench"), os.environ.get("PYTHONPATH", "")])
    one, two, eight = (
        run_python(DIGESTS, XLA_EXEC_THREADS=count, PYTHONPATH=path).splitlines()
        for count in (1, 2, 8)
    )
    assert len(one) == len(WORKLOADS)
    assert one == two == eight
