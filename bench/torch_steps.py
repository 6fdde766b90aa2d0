"""Times PyTorch's training steps on the device that PJRT_DEVICE names, beside eager PyTorch.

A step on the device is traced again each time, and that is in its time, whichever device it is.
"""

import os

import torch
import torch_models
from table import Table, parser_for
from timing import time_in_turn, time_once

ROUNDS, STEPS = 10, 20


def compare(name: str) -> dict[str, float]:
    steps = [torch_models.trainer(name, device) for device in ("xla", "cpu")]
    first, _ = (1e3 * time_once(step)[0] for step in steps)
    ours, eager = (1e3 * time for time in time_in_turn(steps, ROUNDS, STEPS))
    return {
        "First step (ms)": first,
        "Step (ms)": ours,
        "Eager step (ms)": eager,
        "Step ratio": eager / ours,
    }


def main() -> None:
    table = Table(parser_for(__doc__).parse_args())
    torch.ones(1, device="xla").exp().item()
    for name in table.select(torch_models.MODELS):
        table.add({"Model": name, "Device": os.environ["PJRT_DEVICE"], **compare(name)})


if __name__ == "__main__":
    main()
