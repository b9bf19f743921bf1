"""Writes the tiny PyTorch exports in this folder. It needs torch and onnxscript; the tests do not."""

from pathlib import Path

import onnx
import torch
from torch import nn
from torch.nn import functional

FOLDER = Path(__file__).parent


class LeNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Conv2d(1, 3, 3, padding=1), nn.Conv2d(3, 4, 3)
        self.hidden, self.last = nn.Linear(16, 6), nn.Linear(6, 3)

    def forward(self, x):
        x = functional.max_pool2d(functional.relu(self.first(x)), 2)
        x = functional.avg_pool2d(torch.tanh(self.second(x)), 2, stride=1)
        x = functional.dropout(functional.relu(self.hidden(x.view(x.size(0), -1))), training=self.training)
        return functional.log_softmax(self.last(x), dim=1)


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(2, 4, 3, padding=1), nn.BatchNorm2d(4), nn.ReLU())
        self.pool = nn.MaxPool2d(3, stride=2, padding=1, ceil_mode=True)
        self.block = nn.Sequential(
            nn.BatchNorm2d(4), nn.ReLU6(), nn.Conv2d(4, 3, 3, padding="same"), nn.SiLU(), nn.Conv2d(3, 4, 1)
        )
        self.down, self.shortcut = nn.Conv2d(4, 5, 3, 2, 1, bias=False), nn.Conv2d(4, 5, 1, 2)
        self.head = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(5, 3))

    def forward(self, x):
        x = self.pool(self.stem((x - 0.3) / 0.5))
        x = x + self.block(x)
        return self.head(functional.relu(self.down(x) + self.shortcut(x)))


class Signal(nn.Module):
    def __init__(self):
        super().__init__()
        self.wide, self.deep = nn.Conv1d(2, 4, 3, dilation=2), nn.Conv1d(4, 4, 3, groups=4)
        self.last = nn.Linear(4, 1)

    def forward(self, x):
        x = self.deep(functional.elu(self.wide(x.permute(0, 2, 1))))
        return self.last(functional.hardswish(x).mean(dim=2)).squeeze(-1)


def perceptron():
    layers = [nn.Flatten(), nn.Linear(12, 7), nn.BatchNorm1d(7), nn.GELU(), nn.Linear(7, 6, bias=False)]
    return nn.Sequential(*layers, nn.LeakyReLU(0.1), nn.BatchNorm1d(6), nn.Linear(6, 3), nn.Softmax(dim=1))


def export(name, make, shape):
    torch.manual_seed(0)
    model = make()
    model(torch.randn(16, *shape))  # Gives the batch normalisations statistics of their own.
    model.eval()
    example, names = (torch.randn(2, *shape),), {"input_names": ["pixels"], "output_names": ["scores"]}
    free = {"pixels": {0: "batch"}, "scores": {0: "batch"}}
    torch.onnx.export(
        model, example, FOLDER / f"{name}-script.onnx", dynamo=False, dynamic_axes=free, **names
    )
    # The newer exporter is left at its default, a fixed batch, except for the network that asks for its size.
    shapes = ({0: torch.export.Dim("batch")},) if make is LeNet else None
    proto = torch.onnx.export(model, example, dynamo=True, dynamic_shapes=shapes, **names).model_proto
    for node in proto.graph.node:
        del node.metadata_props[:]  # Stack traces, with the paths of the machine that ran this.
    onnx.save(proto, FOLDER / f"{name}-dynamo.onnx")


if __name__ == "__main__":
    export("perceptron", perceptron, (3, 4))
    export("lenet", LeNet, (1, 10, 10))
    export("residual", Residual, (2, 8, 8))
    export("signal", Signal, (12, 2))
