"""The entry point that PyTorch/XLA loads as it is imported. PJRT_DEVICE=XLA_EXEC chooses it."""

import os

from torch_xla.experimental import plugins

from xla_exec.plugin import load_plugin

DEVICE_TYPE = "XLA_EXEC"


class DevicePlugin(plugins.DevicePlugin):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        # torch_xla.launch looks for the plugin under the first word of PJRT_DEVICE.
        if os.environ.get("PJRT_DEVICE") == DEVICE_TYPE:
            plugins.register_plugin(DEVICE_TYPE.partition("_")[0], self)

    def library_path(self) -> str:
        return str(load_plugin().path)

    def configure_single_process(self) -> None:
        pass

    def client_create_options(self) -> dict[str, str]:
        """torch_xla.launch cannot read the name of a device that has an underscore in it."""
        is_gpu = os.environ.get("XLA_EXEC_DEVICE", "").lower() == "gpu"
        return {} if is_gpu else {"platform_name": "cpu"}
