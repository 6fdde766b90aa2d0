"""Orbax saves a checkpoint, unless the working folder has one, and restores it with no target."""

from pathlib import Path

import jax
import jax.numpy as jnp
import orbax.checkpoint

folder = Path("checkpoint").absolute()
with orbax.checkpoint.StandardCheckpointer() as checkpointer:
    if not folder.exists():
        weights = jax.random.normal(jax.random.key(0), (4, 4))
        checkpointer.save(folder, {"weights": weights, "scale": jnp.ones(4, jnp.bfloat16) / 3})
        checkpointer.wait_until_finished()
    restored = checkpointer.restore(folder)
print(*(restored["weights"] * restored["scale"]).ravel())
