"""Memory that goes back to the system."""


def test_freed_memory_goes_back_while_the_process_does_little(run_python):
    script = """
        import os, time
        import jax, jax.numpy as jnp

        def resident():
            pages = int(open("/proc/self/statm").read().split()[1])
            return pages * os.sysconf("SC_PAGE_SIZE") >> 20

        fill = jax.jit(lambda value, size: jnp.full(size, value), static_argnums=1)
        with_temporaries = jax.jit(lambda x: jnp.cumsum(x)[::-1].cumsum().sum())
        with_temporaries(fill(1.0, 20_000)).block_until_ready()
        before = resident()
        counts = {25_000_000: 1, 100_000: 250, 5_000: 5_000}  # 100 MB of each size
        arrays = [fill(1.0, size) for size, count in counts.items() for _ in range(count)]
        survivor = fill(1.0, 5_000)
        with_temporaries(arrays[0]).block_until_ready()
        print(resident() - before > 250)
        del arrays
        for _ in range(600):
            if resident() - before < 50:
                break
            fill(1.0, 20_000).block_until_ready()
            time.sleep(0.1)
        print(resident() - before < 50)
    """
    assert run_python(script) == "True\nTrue\n"
