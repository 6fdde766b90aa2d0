"""The text of a program after our passes. PJRT would have XLA parse it, and XLA cannot."""

import re
import weakref
from typing import Any

from jax._src import compiler, stages
from jax._src.lib import xla_client

from xla_exec.jax_features.patching import wrap
from xla_exec.jax_plugin import SERVED
from xla_exec.plugin import load_plugin


def show_compiled_programs() -> None:
    @wrap(stages.Executable, "as_text")
    def _(original: Any, executable: Any) -> Any:
        loaded = executable.xla_extension_executable()
        is_ours = loaded.client.platform in SERVED
        return (is_ours and load_plugin().program_text(loaded.fingerprint)) or original(executable)


def inspect_shardings() -> None:
    """jax.debug.inspect_array_sharding finds its answer in the text of the compiled program."""
    plugin = load_plugin()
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
        if askers and backend.platform in SERVED:
            for key, sharding in answer.findall(plugin.program_text(loaded.fingerprint) or ""):
                if asker := askers.get(key.encode().decode("unicode_escape").encode("latin-1")):
                    asker(xla_client.HloSharding.from_string(sharding or "{manual}"))
        return loaded
