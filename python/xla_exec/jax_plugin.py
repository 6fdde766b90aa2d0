"""The entry point that JAX calls before it starts its backends."""

import os

import jax

PLATFORM = "xla_exec"
GPU_PLATFORM = "xla_exec_gpu"
PLATFORMS = (PLATFORM, GPU_PLATFORM)

# Our platforms, by the names that their devices give. While we stand in for it, cpu is one of them.
SERVED = {platform: platform for platform in PLATFORMS}


def initialize() -> None:
    # JAX starts every platform that it knows, so it hears of ours only when that was asked for.
    chosen = jax.config.jax_platforms or ""
    # A program that asks for cpu, as numpyro.set_platform does, gets what the user made of cpu.
    if chosen == PLATFORM or (chosen == "cpu" and os.environ.get("JAX_PLATFORMS") == PLATFORM):
        from xla_exec import jax_internals

        jax_internals.stand_in_for_cpu()
    elif ours := [platform for platform in chosen.split(",") if platform in PLATFORMS]:
        from xla_exec import jax_internals

        for platform in ours:
            jax_internals.register_platform(platform)
