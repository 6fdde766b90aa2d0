"""MJX steps a batch of jointed bodies that fall on a floor."""

import contextlib
import sys

import jax
import mujoco

with contextlib.redirect_stdout(sys.stderr):  # it reports the optional packages that it lacks
    from mujoco import mjx

SCENE = """
<mujoco>
  <option timestep="0.005"/>
  <worldbody>
    <geom type="plane" size="5 5 0.1"/>
    <body pos="0 0 0.3">
      <freejoint/>
      <geom type="sphere" size="0.1"/>
      <body pos="0.2 0 0">
        <joint type="hinge" axis="0 1 0" damping="0.1"/>
        <geom type="capsule" fromto="0 0 0 0.3 0 0" size="0.04"/>
      </body>
    </body>
  </worldbody>
</mujoco>
"""

jax.config.update("jax_enable_x64", True)
model = mjx.put_model(mujoco.MjModel.from_xml_string(SCENE))


@jax.jit
@jax.vmap
def fall(speed):
    data = mjx.make_data(model)
    data = data.replace(qvel=data.qvel.at[0].set(speed))
    return jax.lax.fori_loop(0, 200, lambda _, data: mjx.step(model, data), data).qpos


print(*fall(jax.numpy.linspace(0, 1, 8)).ravel())
