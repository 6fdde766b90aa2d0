"""Small PyTorch models, and a training step that is the same for every device."""

from collections.abc import Callable

import torch
import torch_xla
from torch import nn

BATCH, CLASSES = 64, 10


def _mlp() -> nn.Module:
    layers = [nn.Linear(784, 256), nn.ReLU(), nn.Linear(256, 256), nn.GELU()]
    return nn.Sequential(*layers, nn.Linear(256, CLASSES))


def _cnn() -> nn.Module:
    first = [nn.Conv2d(1, 16, 3), nn.BatchNorm2d(16), nn.ReLU(), nn.MaxPool2d(2)]
    second = [nn.Conv2d(16, 32, 3), nn.ReLU(), nn.AvgPool2d(2)]
    return nn.Sequential(*first, *second, nn.Flatten(), nn.Linear(800, CLASSES))


def _transformer() -> nn.Module:
    layer = nn.TransformerEncoderLayer(64, 4, 128, dropout=0, batch_first=True)
    return nn.Sequential(layer, nn.Flatten(), nn.Linear(16 * 64, CLASSES))


# Each with the shape of one example.
MODELS = {
    "mlp": (_mlp, (784,)),
    "cnn": (_cnn, (1, 28, 28)),
    "transformer": (_transformer, (16, 64)),
}


def trainer(name: str, device: str) -> Callable[[], float]:
    """Gives a function that takes one step and returns its loss."""
    torch.manual_seed(0)
    create, shape = MODELS[name]
    model = create().to(device)
    x = torch.randn(BATCH, *shape).to(device)
    labels = torch.randint(CLASSES, (BATCH,)).to(device)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)

    def step() -> float:
        optimizer.zero_grad()
        loss = nn.functional.cross_entropy(model(x), labels)
        loss.backward()
        optimizer.step()
        if device == "xla":
            torch_xla.sync()
        return float(loss.item())

    return step
