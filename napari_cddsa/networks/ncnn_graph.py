"""A torch module in ncnn's model format. It is traced, so that each network stays defined once."""

import operator
from copy import deepcopy
from functools import partial
from typing import NamedTuple

import torch
from torch import fx, nn
from torch.nn import functional

FLOAT32_TAG = bytes(4)
INPUT = "input"
PLAIN_LAYERS = {
    operator.add: ("BinaryOp", "0=0"),
    torch.add: ("BinaryOp", "0=0"),
    torch.cat: ("Concat", "0=0"),
    torch.relu_: ("ReLU", ""),
    functional.interpolate: ("Interp", "0=2 1=2.0 2=2.0"),  # `blocks.upsample`
}


class Graph(NamedTuple):
    layers: str
    weights: bytes
    output: str


def _slope(operation: object) -> float | None:
    return getattr(operation, "negative_slope", 0.0) if isinstance(operation, nn.ReLU | nn.LeakyReLU) else None


def _trace(module: nn.Module, method: str) -> fx.Graph:
    """On a copy whose layers record their calls. `fx.Tracer` would patch every module, in every thread."""
    graph, copy = fx.Graph(), deepcopy(module)
    tracer = fx.proxy.GraphAppendingTracer(graph)

    def record(name: str, features: fx.Proxy) -> fx.Proxy:
        return tracer.create_proxy("call_module", name, (features,), {})

    for name, layer in copy.named_modules():
        if isinstance(layer, nn.Conv2d | nn.ReLU | nn.LeakyReLU | nn.Identity):
            layer.forward = partial(record, name)  # type: ignore[assignment, method-assign, unused-ignore]
    graph.output(getattr(copy, method)(fx.Proxy(graph.placeholder(INPUT), tracer)).node)
    return graph


def _fuse(graph: fx.Graph, operations: dict[fx.Node, object]) -> dict[fx.Node, float]:
    """Drop identities, and activations that their convolution can apply. Return those convolutions' slopes."""
    slopes = {}
    for node in list(graph.nodes):
        source, slope = next(iter(node.all_input_nodes), node), _slope(operations[node])
        if slope is not None and isinstance(operations[source], nn.Conv2d) and len(source.users) == 1:
            slopes[source] = slope
        elif not isinstance(operations[node], nn.Identity):
            continue
        node.replace_all_uses_with(source)
        graph.erase_node(node)
    return slopes


def _layer(node: fx.Node, operation: object, fused_slope: float | None) -> tuple[str, str]:
    """Its type and its numbered parameters, as ncnn's `operators.md` lists them."""
    if node.op == "placeholder":
        return "Input", ""
    if isinstance(operation, nn.Conv2d):
        shape = f"0={operation.out_channels} 1={operation.kernel_size[0]} 3={operation.stride[0]}"
        activation = "" if fused_slope is None else f"9=2 -23310=1,{fused_slope:e}"
        return "Convolution", f"{shape} 4={operation.padding[0]} 5=1 6={operation.weight.numel()} {activation}"
    if operation is functional.max_pool2d:
        size = node.args[1]
        return "Pooling", f"0=0 1={size} 2={node.kwargs['stride'] or size} 3={node.kwargs['padding']} 5=1"
    if (slope := _slope(operation)) is not None:
        return "ReLU", f"0={slope:e}"
    return PLAIN_LAYERS[operation]  # type: ignore[index]


def to_graph(module: nn.Module, method: str) -> Graph:
    """Batch norm must be folded first."""
    graph = _trace(module, method)
    operations = {
        node: module.get_submodule(node.target) if node.op == "call_module" else node.target for node in graph.nodes
    }
    slopes = _fuse(graph, operations)
    *nodes, output = graph.nodes
    lines, weights, blobs = [], [], 0
    unread: dict[fx.Node, list[str]] = {}
    for node in nodes:
        name, operation = f"blob{blobs}" if blobs else INPUT, operations[node]
        sources = [unread[source].pop() for source in node.all_input_nodes]
        kind, parameters = _layer(node, operation, slopes.get(node))
        lines.append(f"{kind} {name} {len(sources)} 1 {' '.join(sources)} {name} {parameters}")
        if isinstance(operation, nn.Conv2d):
            assert operation.bias is not None
            weights += [FLOAT32_TAG, *(part.detach().numpy().tobytes() for part in (operation.weight, operation.bias))]
        # In ncnn a blob has one reader.
        copies = [f"{name}.{number}" for number in range(len(node.users))] if len(node.users) > 1 else []
        if copies:
            lines.append(f"Split {name}.split 1 {len(copies)} {name} {' '.join(copies)}")
        unread[node] = copies or [name]
        blobs += 1 + len(copies)
    text = "\n".join(["7767517", f"{len(lines)} {blobs}", *lines, ""])
    return Graph(text, b"".join(weights), unread[output.all_input_nodes[0]][0])
