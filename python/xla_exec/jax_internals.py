"""Our use of JAX's private interfaces, but for its waits, which are in jax_waits.py.

JAX grants donation, callbacks, linear algebra and more to the platforms that it knows by name.
Each function here gets one of them back for ours, and leaves the other platforms as they were.
"""

import ctypes
import dataclasses
import functools
import importlib.util
import os
import re
import weakref
from collections import ChainMap
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax import lax
from jax._src import (
    array,
    callback,
    compilation_cache,
    compiler,
    core,
    dlpack,
    stages,
    xla_bridge,
)
from jax._src.export import _export
from jax._src.interpreters import mlir, pxla
from jax._src.lax.control_flow import conditionals
from jax._src.lib import _profiler, xla_client
from jax._src.numpy import array_constructors

from xla_exec import jax_partitioning_internals, jax_waits
from xla_exec.jax_plugin import GPU_PLATFORM, PLATFORM, PLATFORMS
from xla_exec.patching import Disguise, wrap
from xla_exec.plugin import Plugin, load_plugin

# XLA:CPU's own rules for these suit us less than the portable ones. Unrolled, threefry fuses into
# one kernel; and as plain ops, small factorisations are inlined into the loops around them.
PORTABLE_PRIMITIVES = frozenset(
    {"threefry2x32", "cholesky", "triangular_solve", "select_and_scatter_add"}
)

# A card multiplies in every precision that JAX can ask for, and draws each gamma variate at once.
GPU_PORTABLE_PRIMITIVES = PORTABLE_PRIMITIVES | {"dot_general", "random_gamma"}

FFI_STAGES = ("instantiate", "prepare", "initialize", "execute")
CPU_NAMES = ("cpu", "Host")

# Each custom call that was registered for cpu: its handlers, and whether they are typed.
_cpu_targets: dict[str, tuple[Any, bool]] = {}


class _CpuRules(Mapping[Any, Any]):
    """The cpu lowerings that we use, including those that libraries register later."""

    def __init__(self, excluded: frozenset[str]) -> None:
        self._excluded = excluded

    def __getitem__(self, primitive: Any) -> Any:
        if primitive not in self:
            raise KeyError(primitive)
        return mlir._platform_specific_lowerings["cpu"][primitive]

    def __contains__(self, primitive: Any) -> bool:
        rules = mlir._platform_specific_lowerings["cpu"]
        return primitive in rules and primitive.name not in self._excluded

    def __iter__(self) -> Iterator[Any]:
        return filter(self.__contains__, mlir._platform_specific_lowerings["cpu"])

    def __len__(self) -> int:
        return sum(1 for _ in self)


def _share_lowerings(platform: str) -> None:
    rules = mlir._platform_specific_lowerings
    cpu_rules: Any = _CpuRules(
        GPU_PORTABLE_PRIMITIVES if platform == GPU_PLATFORM else PORTABLE_PRIMITIVES
    )
    rules[platform] = ChainMap(rules[platform], cpu_rules)
    mlir._platforms_with_donation.append(platform)


def _widen_narrow_erf(platform: str) -> None:
    """jaxlib must spell out erf before it sends it to a plugin, and cannot in float8."""
    portable = mlir._lowerings[lax.erf_p]
    widened = mlir.lower_fun(lambda x: lax.erf(x.astype(np.float32)).astype(x.dtype), False)

    def lower(ctx: Any, x: Any) -> Any:
        return (widened if ctx.avals_in[0].dtype.itemsize == 1 else portable.rule)(ctx, x)

    mlir.register_lowering(lax.erf_p, lower, platform=platform)


def _adapt_parameter(platform: str, primitive: Any, name: str, adapt: Callable[[Any], Any]) -> None:
    """Lowers `primitive` for us by its portable rule, with one parameter changed."""
    portable = mlir._lowerings[primitive]

    def lower(ctx: Any, *args: Any, **parameters: Any) -> Any:
        if parameters.get(name) is not None:
            parameters[name] = adapt(parameters[name])
        return portable.rule(ctx, *args, **parameters)

    mlir._platform_specific_lowerings[platform][primitive] = dataclasses.replace(
        portable, rule=lower
    )


def _follow_cpu(platform: str) -> None:
    """lax.platform_dependent and exported functions do as on cpu, unless they name us too."""

    def join_cpu(branches: Any) -> Any:
        if any(platform in (names or ()) for names in branches):
            return branches
        return tuple((*names, platform) if "cpu" in (names or ()) else names for names in branches)

    def replace_cpu(exported: Any) -> Any:
        if platform in exported.platforms:
            return exported
        names = tuple(platform if name == "cpu" else name for name in exported.platforms)
        return Disguise(exported, platforms=names)

    _adapt_parameter(platform, conditionals.platform_index_p, "platforms", join_cpu)
    _adapt_parameter(platform, conditionals.cond_p, "branches_platforms", join_cpu)
    _adapt_parameter(platform, _export.call_exported_p, "exported", replace_cpu)


def _call_on_pieces(
    emit: Any,
    ctx: Any,
    function: Any,
    token: Any,
    operands: Any,
    avals: Any,
    *args: Any,
    **kwargs: Any,
) -> Any:
    """Each device sends its piece of each operand, padded to the whole, and that piece's sizes."""
    sent, sent_avals = [], []
    for operand, aval in zip(operands, avals, strict=True):
        sizes = core.ShapedArray((core.physical_aval(aval).ndim,), np.int32)
        types = [operand.type, mlir.ir_constant(np.zeros(sizes.shape, sizes.dtype)).type]
        sent += mlir.custom_call("xla_exec.piece", result_types=types, operands=[operand]).results
        sent_avals += [aval, sizes]

    def trim(*arrays: Any) -> Any:
        pairs = zip(arrays[::2], arrays[1::2], strict=True)
        return function(*(padded[(*map(slice, sizes), ...)] for padded, sizes in pairs))

    # A send returns when its callback has, so no device needs to wait for a reply.
    return emit(ctx, trim, token, sent, sent_avals, *args, **kwargs | {"returns_token": False})


def _enable_callbacks() -> None:
    @wrap(callback, "emit_python_callback")
    def _(original: Any, ctx: Any, *args: Any, **kwargs: Any) -> Any:
        if tuple(ctx.module_context.platforms) in ((PLATFORM,), (GPU_PLATFORM,)):
            # JAX's route for TPUs is made of send and recv, which any PJRT plugin can serve.
            ctx = Disguise(ctx, module_context=Disguise(ctx.module_context, platforms=("tpu",)))
            is_divided = getattr(ctx.module_context.axis_context, "num_devices", 1) > 1
            if kwargs.pop("partitioned", False) and is_divided:
                return _call_on_pieces(original, ctx, *args, **kwargs)
        return original(ctx, *args, **kwargs)


def _inspect_shardings(plugin: Plugin) -> None:
    """jax.debug.inspect_array_sharding finds its answer in the text of the compiled program."""
    askers: weakref.WeakValueDictionary[bytes, Any] = weakref.WeakValueDictionary()
    answer = re.compile(
        r'"InspectSharding".*?backend_config="((?:[^"\\]|\\.)*)"(?:, sharding=({.*?}(?=,\s|$)))?',
        re.M,
    )

    @wrap(xla_client, "encode_inspect_sharding_callback")
    def _(original: Any, asker: Any) -> Any:
        askers[key := original(asker)] = asker
        return key

    @wrap(compiler, "compile_or_get_cached")
    def _(original: Any, backend: Any, *args: Any, **kwargs: Any) -> Any:
        loaded = original(backend, *args, **kwargs)
        if askers and backend.platform in PLATFORMS:
            for key, sharding in answer.findall(plugin.program_text(loaded.fingerprint) or ""):
                if asker := askers.get(key.encode().decode("unicode_escape").encode("latin-1")):
                    asker(xla_client.HloSharding.from_string(sharding or "{manual}"))
        return loaded


def _enable_persistent_cache() -> None:
    @wrap(compilation_cache, "is_cache_used")
    def _(original: Any, backend: Any) -> Any:
        is_ours = backend.platform in PLATFORMS
        return original(Disguise(backend, platform="cpu") if is_ours else backend)


def _is_ours(x: Any) -> bool:
    return isinstance(x, array.ArrayImpl) and all(d.platform == PLATFORM for d in x.devices())


def _view_on(device: Any, x: Any) -> Any:
    with jax.enable_x64(True):
        return jax.device_put(np.asarray(x), device, may_alias=True)


def _default_device() -> Any:
    chosen = jax.config.jax_default_device
    if isinstance(chosen, xla_client.Device):
        return chosen
    return xla_bridge.local_devices(backend=chosen)[0]


def _share_memory() -> None:
    """jaxlib's DLPack knows only its own platforms, so arrays pass through a view on cpu."""

    @wrap(array.ArrayImpl, "__dlpack_device__")
    def _(original: Any, x: Any) -> Any:
        return (dlpack.DLDeviceType.kDLCPU, 0) if _is_ours(x) else original(x)

    @wrap(dlpack, "to_dlpack")
    def _(original: Any, x: Any, *args: Any, **kwargs: Any) -> Any:
        if _is_ours(x):
            kwargs["src_device"] = xla_bridge.local_devices(backend="cpu")[0]
            x = _view_on(kwargs["src_device"], x)
        return original(x, *args, **kwargs)

    def is_import_to_us(device: Any, source: Any) -> bool:
        return (source.platform, (device or _default_device()).platform) == ("cpu", PLATFORM)

    @wrap(dlpack, "_check_device")
    def _(original: Any, device: Any, source: Any, copy: Any) -> Any:
        return original(None if is_import_to_us(device, source) else device, source, copy)

    @wrap(dlpack, "_place_array")
    def _(original: Any, x: Any, device: Any, source: Any, copy: Any, *wanted_format: Any) -> Any:
        if is_import_to_us(device, source):
            x, device = _view_on(device or _default_device(), x), None
        return original(x, device, source, copy, *wanted_format)

    @wrap(array_constructors, "_get_platform")
    def _(original: Any, device: Any) -> Any:
        # jnp.asarray asks this to learn whether it can do without a copy.
        return "cpu" if (name := original(device)) == PLATFORM else name


def _describe_programs(plugin: Plugin) -> None:
    @wrap(stages.Executable, "as_text")
    def _(original: Any, executable: Any) -> Any:
        loaded = executable.xla_extension_executable()
        is_ours = loaded.client.platform in PLATFORMS
        return (is_ours and plugin.program_text(loaded.fingerprint)) or original(executable)

    @wrap(pxla.MeshComputation, "cost_analysis")
    def _(original: Any, computation: Any) -> Any:
        # Before a compile, the analysis is the same for every platform.
        if computation.compile_args["backend"].platform in PLATFORMS:
            arguments = {**computation.compile_args, "backend": xla_bridge.get_backend("cpu")}
            computation = Disguise(computation, compile_args=arguments)
        return original(computation)


def _capsule_address(capsule: Any) -> int | None:
    if capsule is None:
        return None
    api = ctypes.pythonapi
    get_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", api))
    get_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
        ("PyCapsule_GetPointer", api)
    )
    return int(get_pointer(capsule, get_name(capsule)))


@functools.cache
def _overhear_cpu_registrations() -> None:
    """jaxlib's list of handlers lacks their first stage and their types, so we keep our own.

    Until a backend starts, registrations wait in a queue.
    """
    for name, handlers, version, _traits in xla_client._custom_callback.get("Host", []):
        _cpu_targets[name] = (handlers, version == 1)
    for name, description in xla_client._custom_type_id.get("Host", []):
        xla_client.register_custom_type(name, description, PLATFORM)

    @wrap(xla_client, "register_custom_call_target")
    def _(
        original: Any,
        name: str,
        fn: Any,
        platform: str = "cpu",
        api_version: int = 0,
        *a: Any,
        **k: Any,
    ) -> None:
        original(name, fn, platform, api_version, *a, **k)
        if platform in CPU_NAMES:
            _cpu_targets[name] = (fn, api_version == 1)

    @wrap(xla_client, "register_custom_type")
    def _(original: Any, type_name: str, type_id: Any, platform: str = "cpu") -> None:
        original(type_name, type_id, platform)
        if platform in CPU_NAMES:
            original(type_name, type_id, PLATFORM)


def _enable_ffi(plugin: Plugin) -> None:
    def add_target(name: str, handlers: Any, is_typed: bool) -> None:
        stages = handlers if isinstance(handlers, dict) else {"execute": handlers}
        plugin.register_target(
            name, is_typed, [_capsule_address(stages.get(stage)) for stage in FFI_STAGES]
        )

    def register_ours(name: str, handlers: Any, platform: str, version: int = 0, *_: Any) -> None:
        add_target(name, handlers, version == 1)

    def register_type(name: str, description: Any) -> None:
        parts = description if isinstance(description, dict) else {"type_id": description}
        id_address = _capsule_address(parts["type_id"])
        if id_address:
            plugin.register_type(name, id_address, _capsule_address(parts.get("type_info")))

    def borrow_from_cpu(name: str) -> None:
        if name in _cpu_targets:
            add_target(name, *_cpu_targets[name])
        elif handlers := xla_client._xla.custom_call_targets("Host").get(name):
            # jaxlib lists a typed handler as a dictionary of its stages.
            add_target(name, handlers, isinstance(handlers, dict))

    for platform in PLATFORMS:
        xla_client.register_custom_call_handler(platform, register_ours)
        xla_client.register_custom_type_handler(platform, register_type)
    plugin.set_resolver(borrow_from_cpu)


def _scipy_lapack() -> Path | None:
    """Finds it without importing SciPy. The plugin loads it if a program needs it."""
    scipy = importlib.util.find_spec("scipy")
    if not scipy or not scipy.origin:
        return None
    return min(Path(scipy.origin).parent.glob("linalg/cython_lapack*.so"), default=None)


def _cpu_device_count() -> int | None:
    """How many devices the user has asked of XLA:CPU, in either way."""
    if jax.config.jax_num_cpu_devices > 0:
        return int(jax.config.jax_num_cpu_devices)
    flags = os.environ.get("XLA_FLAGS", "")
    counts = re.findall(r"--xla_force_host_platform_device_count=(\d+)", flags)
    return int(counts[-1]) if counts else None


def _cuda_wheel_folders() -> str:
    """Where NVIDIA's wheels keep their libraries: together from CUDA 13 on, and apart before."""
    wheels = importlib.util.find_spec("nvidia")
    roots = (wheels and wheels.submodule_search_locations) or []
    return ":".join(str(folder) for root in roots for folder in sorted(Path(root).glob("*/lib")))


def _client_options(platform: str) -> dict[str, str]:
    """Defaults that only Python knows. Our own variables come before them."""
    defaults = {"lapack": _scipy_lapack(), "devices": _cpu_device_count()}
    wheels = {"cuda": _cuda_wheel_folders()} if platform == GPU_PLATFORM else {}
    return {"device": "gpu" if platform == GPU_PLATFORM else "cpu"} | {
        name: str(value)
        for name, value in {**defaults, **wheels}.items()
        if value and not os.environ.get(f"XLA_EXEC_{name.upper()}")
    }


@functools.cache
def _connect() -> None:
    plugin = load_plugin()
    for platform in PLATFORMS:
        api = xla_client.load_pjrt_plugin_dynamically(platform, str(plugin.path))
    _profiler.register_plugin_profiler(api)  # Once, for it hears of every platform's work.
    _enable_callbacks()
    _enable_persistent_cache()
    _share_memory()
    _describe_programs(plugin)
    _inspect_shardings(plugin)
    jax_partitioning_internals.call_rules()  # Which asks through the wrapper above.
    _enable_ffi(plugin)
    jax_waits.install(plugin)


@functools.cache
def _adopt_lowerings(platform: str) -> None:
    _share_lowerings(platform)
    _widen_narrow_erf(platform)
    _follow_cpu(platform)
    jax_partitioning_internals.adopt_lowering(platform)


def _start_cpu() -> None:
    """Callbacks and DLPack put their arrays on cpu, so it starts even if it was not asked for."""
    asked_for = (jax.config.jax_platforms or "cpu").split(",")
    if "cpu" not in asked_for and "cpu" not in xla_bridge._backends:
        xla_bridge._backends["cpu"] = xla_bridge._init_backend("cpu")


def _create_client(platform: str) -> Any:
    _connect()
    _adopt_lowerings(platform)
    _start_cpu()
    return xla_bridge.make_pjrt_c_api_client(platform, _client_options(platform))


def register_platform(platform: str) -> None:
    """Loads nothing yet. JAX only logs an entry point's errors, but raises those of a backend."""
    if platform not in PLATFORMS:
        raise ValueError(f"{platform!r} is not one of {', '.join(PLATFORMS)}")
    if platform not in xla_bridge._backend_factories:
        _overhear_cpu_registrations()
        xla_bridge.register_backend_factory(
            platform, functools.partial(_create_client, platform), priority=-100, fail_quietly=False
        )


def start_if_late(platform: str) -> None:
    """Starts our backend, if JAX has started its others or was told to start only those."""
    if xla_bridge.backends_are_initialized() or jax.config.jax_platforms:
        backends = xla_bridge.backends()
        with xla_bridge._backend_lock:
            if platform not in backends:
                backends[platform] = xla_bridge._init_backend(platform)
