"""Torch-Pruning with group norms. Usage: python networks_peer.py NETWORK DATA KEEP EPOCHS.

It prints JSON: for each way of sharing out the cut and each learning rate, the accuracy and the CPU seconds.
"""

import copy
import json
import sys
import time

import numpy as np
import onnx
import onnx2torch
import torch
import torch_pruning

LEARNING_RATES, BATCH = (3e-4, 1e-3, 3e-3), 64


def as_module(path):
    """Up to its logits, and with no width written into a shape."""
    model = onnx.load(path)
    nodes = list(model.graph.node)
    if nodes[-1].op_type == "Softmax":
        model.graph.output[0].name = nodes[-1].input[0]
        model.graph.node.pop()
    for node, after in zip(model.graph.node, nodes[1:], strict=False):
        if node.op_type == "Reshape":
            node.op_type, node.input[:] = "Flatten", node.input[:1]
        if node.op_type == "MatMul":
            node.op_type, after.op_type = "Gemm", "Identity"
            node.input.append(after.input.pop())
    return onnx2torch.convert(model).eval()


def cut(dense, example, keep, is_global):
    """The largest network within the budget that a common ratio gives."""
    last = [module for module in dense.modules() if isinstance(module, torch.nn.Linear)][-1:]
    full, low, high, best = multiply_adds(dense, example), 0.0, 0.95, None
    for _ in range(7):
        model, ignored = copy.deepcopy((dense, last))
        ratio, importance = (low + high) / 2, torch_pruning.importance.GroupMagnitudeImportance(p=2)
        settings = {"pruning_ratio": ratio, "global_pruning": is_global, "ignored_layers": ignored}
        torch_pruning.pruner.BasePruner(model, example, importance, **settings).step()
        if multiply_adds(model, example) <= keep * full:
            high, best = ratio, model
        else:
            low = ratio
    return best


def multiply_adds(model, example):
    counts, layers = [], [m for m in model.modules() if isinstance(m, torch.nn.Conv2d | torch.nn.Linear)]
    hooks = [
        m.register_forward_hook(lambda m, _, y: counts.append(y.numel() * m.weight[0].numel()))
        for m in layers
    ]
    model(example)
    for hook in hooks:
        hook.remove()
    return sum(counts)


def train(model, x, y, epochs, rate):
    optimiser, steps = torch.optim.Adam(model.parameters()), epochs * -(-len(x) // BATCH)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, total_steps=steps, pct_start=0.05)
    for _ in range(epochs):
        for rows in torch.randperm(len(x)).split(BATCH):
            optimiser.zero_grad()
            torch.nn.functional.cross_entropy(model(x[rows]), y[rows]).backward()
            optimiser.step()
            schedule.step()


def main(network, data, keep, epochs):
    torch.set_num_threads(1)
    torch.manual_seed(0)
    arrays, dense, runs = np.load(data), as_module(network), []
    x, x_test = (torch.tensor(arrays[name], dtype=torch.float32) for name in ("x", "x_test"))
    y, y_test = (torch.tensor(arrays[name], dtype=torch.int64) for name in ("y", "y_test"))

    def record(model, trained, seconds):
        with torch.no_grad():
            right = torch.cat([model(part).argmax(dim=1) for part in x_test.split(256)]) == y_test
        runs.append({"epochs": trained, "accuracy": right.float().mean().item(), "seconds": seconds})

    cuts = []
    for is_global in False, True:
        start = time.process_time()
        cuts.append(cut(dense, x[:1], float(keep), is_global))
        record(cuts[-1], 0, time.process_time() - start)
    best = int(runs[1]["accuracy"] > runs[0]["accuracy"])
    for rate in LEARNING_RATES:
        model, start = copy.deepcopy(cuts[best]), time.process_time()
        train(model, x, y, int(epochs), rate)
        record(model, int(epochs), runs[best]["seconds"] + time.process_time() - start)
    print(json.dumps(runs))


if __name__ == "__main__":
    main(*sys.argv[1:])
