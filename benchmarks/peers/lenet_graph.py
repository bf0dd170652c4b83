"""LeNet-5 as an ONNX graph.

Its weights are random, NOT trained. It does the same arithmetic as a trained LeNet-5 and takes the
same time, but its answers mean nothing: it is a peer for speed alone.
"""

import sys

import numpy as np
import onnx
from onnx import helper, numpy_helper

POOL = {"kernel_shape": [2, 2], "strides": [2, 2]}
LAYERS = [
    ("Conv", (6, 1, 5, 5), {"pads": [2, 2, 2, 2]}),
    ("Relu", None, {}),
    ("MaxPool", None, POOL),
    ("Conv", (16, 6, 5, 5), {}),
    ("Relu", None, {}),
    ("MaxPool", None, POOL),
    ("Flatten", None, {}),
    ("Gemm", (120, 400), {"transB": 1}),
    ("Relu", None, {}),
    ("Gemm", (84, 120), {"transB": 1}),
    ("Relu", None, {}),
    ("Gemm", (10, 84), {"transB": 1}),
    ("Softmax", None, {}),
]


def write_lenet(path):
    rng = np.random.default_rng(0)
    nodes, tensors, latest = [], [], "images"
    for number, (operator, shape, attributes) in enumerate(LAYERS):
        inputs = [latest]
        if shape:
            spread = np.sqrt(2 / np.prod(shape[1:]))
            for name, size in ((f"weights{number}", shape), (f"bias{number}", shape[0])):
                values = rng.normal(0, spread, size).astype(np.float32)
                tensors.append(numpy_helper.from_array(values, name))
                inputs.append(name)
        latest = f"layer{number}"
        nodes.append(helper.make_node(operator, inputs, [latest], **attributes))
    images = helper.make_tensor_value_info("images", onnx.TensorProto.FLOAT, ["n", 1, 28, 28])
    scores = helper.make_tensor_value_info(latest, onnx.TensorProto.FLOAT, ["n", 10])
    graph = helper.make_graph(nodes, "lenet5", [images], [scores], tensors)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    onnx.checker.check_model(model)
    onnx.save(model, path)


if __name__ == "__main__":
    write_lenet(sys.argv[1])
