"""Seeded random ONNX graphs of the operators and attributes that prune reads."""

import math

import numpy as np
from onnx import TensorProto, helper, numpy_helper


class RandomGraph:
    """A chain of random steps. `x` names its last tensor, and `shape` is that of one row of it."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.opset = self.pick(9, 11, 13, 17, 19, 22)
        self.batch = self.pick("n", "n", 1, 3)
        self.nodes, self.constants, self.sparse = [], [], []
        lengths = self.random.integers(5, 9, self.pick(0, 0, 1, 2, 2)).tolist()
        self.x, self.shape = "x", (self.pick(1, 2, 4), *lengths)
        self.input_shape = self.shape

        self.some(self.arithmetic, self.rearrange_input, self.activation)
        if lengths:
            self.convolution()
            self.some(self.pool, self.pool, self.convolution, self.arithmetic, self.activation, self.branch)
            self.some(self.activation, self.concatenate, self.gate, self.there_and_back)
            self.pick(self.flatten, self.global_pool, self.turn_and_flatten)()
            self.some(self.arithmetic, self.activation)
        self.dense()
        self.some(self.dense, self.arithmetic, self.activation, self.branch, self.normalise, self.concatenate)
        self.some(self.change_rank, self.change_rank, self.arithmetic, self.activation, self.softmax)

    def model(self):
        ends = [
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)]
            for name, shape in (("x", [self.batch, *self.input_shape]), (self.x, None))
        ]
        graph = helper.make_graph(self.nodes, "random", *ends, self.constants, sparse_initializer=self.sparse)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", self.opset)], ir_version=10)

    def pick(self, *choices):
        return choices[self.random.integers(len(choices))]

    def some(self, *steps):
        for _ in range(self.random.integers(4)):
            self.pick(*steps)()

    def node(self, kind, *inputs, **attributes):
        names = [one if isinstance(one, str) else self.constant(np.asarray(one)) for one in inputs]
        self.x = f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [self.x], **attributes))

    def constant(self, array):
        name = f"c{len(self.constants) + len(self.sparse)}"
        array = array.astype(np.float32 if array.dtype.kind == "f" else np.int64)
        if array.ndim < 2 or self.pick(True, True, False):
            self.constants.append(numpy_helper.from_array(array, name))
        else:
            places = numpy_helper.from_array(self.pick(np.flatnonzero, np.argwhere)(array).copy())
            values = numpy_helper.from_array(array[array != 0], name)
            self.sparse.append(helper.make_sparse_tensor(values, places, array.shape))
        return name

    def weights(self, *shape):
        return self.random.normal(size=shape) / math.sqrt(math.prod(shape[1:]))

    def broadcast(self):
        """Positive constants, in any shape that ONNX spreads over a batch."""
        shape = [self.pick(1, length) for length in (1, *self.shape)]
        return self.random.uniform(0.5, 2, shape[self.random.integers(len(shape) + 1) :])

    def with_axes(self, kind, axes, since, **attributes):
        if self.opset >= since:
            self.node(kind, self.x, axes, **attributes)
        else:
            self.node(kind, self.x, axes=axes, **attributes)

    def arithmetic(self):
        kind, operands = self.pick("Add", "Sub", "Mul", "Div"), [self.x, self.pick(1, -1) * self.broadcast()]
        self.node(kind, *operands[:: 1 if kind == "Div" else self.pick(1, -1)])

    def activation(self):
        plain = ["Relu", "Sigmoid", "Tanh", "Softplus", "Erf", "Identity", "Dropout"]
        plain += ["HardSwish"] * (self.opset >= 14)
        kind = self.pick(*plain, "LeakyRelu", "Elu", "Selu", "HardSigmoid", "PRelu", "Clip", "Gelu")
        if kind == "PRelu":
            self.node(kind, self.x, self.broadcast())
        elif kind == "Clip" and self.opset >= 11:
            self.node(kind, self.x, self.pick("", -0.5), self.pick("", 0.7))
        elif kind == "Clip":
            self.node(kind, self.x, **self.pick({"min": -0.5}, {"max": 0.7}, {"min": 0.0, "max": 6.0}))
        elif kind == "Gelu" and self.opset >= 20:
            self.node(kind, self.x, approximate=self.pick("none", "tanh"))
        elif kind != "Gelu":
            self.node(kind, self.x, **({} if kind in plain else self.pick({}, {"alpha": 0.3})))

    def rearrange_input(self):
        if any(
            node.op_type not in ("Add", "Sub", "Mul", "Div", "Transpose", "Gather") for node in self.nodes
        ):
            return
        if len(self.shape) == 1:
            self.node("Gather", self.x, self.random.integers(-self.shape[0], self.shape[0], 3), axis=1)
            self.shape = (3,)
        else:
            order = self.random.permutation(len(self.shape)).tolist()
            self.node("Transpose", self.x, perm=[0, *(axis + 1 for axis in order)])
            self.shape = tuple(self.shape[axis] for axis in order)

    def window(self, *, dilates, rounds):
        """The attributes of a window that fits, and the lengths of its output."""
        lengths = np.array(self.shape[1:])
        kernel = np.minimum(self.random.integers(1, 4, len(lengths)), lengths)
        strides, dilations = self.random.integers(1, [[4], [2 + dilates]], (2, len(lengths)))
        dilations[dilations * (kernel - 1) >= lengths] = 1
        attributes = {"kernel_shape": kernel.tolist(), "strides": strides.tolist()}
        reach = dilations * (kernel - 1) + 1
        if dilations.max() > 1:
            attributes["dilations"] = dilations.tolist()
        elif (strides <= kernel).all() and self.pick(True, False):
            attributes["auto_pad"] = self.pick("SAME_UPPER", "SAME_LOWER")
            return attributes, tuple((-(-lengths // strides)).tolist())
        before, after = self.random.integers(kernel, size=(2, len(lengths))) * self.pick(0, 1, 1)
        attributes |= {"pads": [*before.tolist(), *after.tolist()]}
        last = (lengths + before + after - reach) // strides
        if rounds and self.pick(True, False):
            rounded = -(-(lengths + before + after - reach) // strides)
            in_padding = rounded * strides >= lengths + before
            # Before opset 22, shape inference wrongly counts a window that starts in the padding.
            if self.opset >= 22 or not in_padding.any():
                attributes["ceil_mode"], last = 1, rounded - in_padding
        return attributes, tuple((last + 1).tolist())

    def convolution(self):
        attributes, lengths = self.window(dilates=True, rounds=False)
        groups = self.pick(1, 1, self.shape[0], math.gcd(2, self.shape[0]))
        outputs = groups * self.pick(1, 2, 3)
        kernels = self.weights(outputs, self.shape[0] // groups, *attributes["kernel_shape"])
        self.node(
            "Conv", self.x, kernels, *[self.weights(outputs)] * self.pick(0, 1), group=groups, **attributes
        )
        self.shape = (outputs, *lengths)

    def pool(self):
        kind = self.pick("MaxPool", "AveragePool")
        dilates = self.opset >= (10 if kind == "MaxPool" else 19)
        attributes, lengths = self.window(dilates=dilates, rounds=self.opset >= 10)
        if kind == "AveragePool" and not (attributes.get("ceil_mode") and any(attributes["pads"])):
            attributes["count_include_pad"] = self.pick(0, 1)
        self.node(kind, self.x, **attributes)
        self.shape = (self.shape[0], *lengths)

    def global_pool(self):
        if self.pick(True, False):
            self.node(self.pick("GlobalAveragePool", "GlobalMaxPool"), self.x)
        else:
            axes = list(range(2, len(self.shape) + 1))
            self.with_axes(self.pick("ReduceMean", "ReduceMax"), axes, 18, keepdims=self.pick(0, 1))
        self.shape = self.shape[:1]
        self.flatten()

    def flatten(self):
        self.shape = (math.prod(self.shape),)
        if self.pick(True, False):
            self.node("Flatten", self.x)
        else:
            self.node("Reshape", self.x, self.pick([0, -1], [-1, *self.shape]))

    def dense(self):
        outputs = self.pick(1, 1, 3, 5)
        weights = self.weights(outputs, self.shape[0])
        self.shape = (outputs,)
        if self.pick(True, False):
            self.node("MatMul", self.x, weights.T)
        else:
            transposed = self.pick(0, 1)
            factors = {"alpha": self.pick(1.0, 0.5), "beta": self.pick(1.0, -2.0), "transB": transposed}
            self.node("Gemm", self.x, weights if transposed else weights.T, self.broadcast(), **factors)

    def normalise(self):
        constants = self.random.uniform(0.5, 2, (4, self.shape[0]))
        self.node("BatchNormalization", self.x, *constants, epsilon=self.pick(1e-5, 0.1))

    def branch(self):
        skipped = self.x
        self.some(self.activation, self.arithmetic, self.normalise)
        self.node(self.pick("Add", "Sub", "Mul"), *[skipped, self.x][:: self.pick(1, -1)])

    def pointwise(self, outputs):
        kernels = self.weights(outputs, self.shape[0], *[1] * len(self.shape[1:]))
        self.node(*(("Conv", self.x, kernels) if self.shape[1:] else ("MatMul", self.x, kernels.T)))

    def concatenate(self):
        skipped = self.x
        self.pointwise(outputs := self.pick(2, 3))
        self.node("Concat", *[skipped, self.x][:: self.pick(1, -1)], axis=1)
        self.shape = (self.shape[0] + outputs, *self.shape[1:])

    def gate(self):
        gated = self.x
        self.node("GlobalAveragePool", gated)
        self.pointwise(self.shape[0])
        self.node("Sigmoid", self.x)
        self.node("Mul", *[gated, self.x][:: self.pick(1, -1)])

    def turn(self, shift):
        order = np.roll(np.arange(len(self.shape)), shift).tolist()
        self.node("Transpose", self.x, perm=[0, *(axis + 1 for axis in order)])
        self.shape = tuple(self.shape[axis] for axis in order)

    def there_and_back(self):
        self.turn(-1)
        self.some(self.arithmetic, self.activation)
        self.turn(1)

    def turn_and_flatten(self):
        self.turn(-1)
        self.flatten()

    def change_rank(self):
        if 1 in self.shape:
            axis = self.shape.index(1)
            self.with_axes("Squeeze", [axis + 1], 13)
            self.shape = self.shape[:axis] + self.shape[axis + 1 :]
        else:
            axis = self.pick(0, len(self.shape))
            self.with_axes("Unsqueeze", [axis + 1], 13)
            self.shape = (*self.shape[:axis], 1, *self.shape[axis:])

    def softmax(self):
        if self.shape:
            self.node(self.pick("Softmax", "LogSoftmax"), self.x, axis=1 + int(np.argmax(self.shape)))
