"""Convolutions laid out for oneDNN ahead of time. Otherwise torch rearranges their weights at every call."""

import torch
from torch import Tensor, nn


class _PackedConvolution(nn.Module):
    """Through the operators that torch.compile emits, without its minute of set-up and its C++ compiler."""

    def __init__(self, convolution: nn.Conv2d, activation: nn.Module | None) -> None:
        super().__init__()
        self._layout = (convolution.padding, convolution.stride, convolution.dilation, convolution.groups)
        self._weight, self._bias = convolution.weight.detach(), convolution.bias
        self._packed: Tensor | None = None
        self._after: tuple[str, list[float]] = ("none", []) if activation is None else ("relu", [])
        if isinstance(activation, nn.LeakyReLU):
            self._after = "leaky_relu", [activation.negative_slope]

    def forward(self, features: Tensor) -> Tensor:
        operators = torch.ops.mkldnn
        if self._packed is None:  # the best layout depends on the input, so the first one decides
            self._packed = operators._reorder_convolution_weight(self._weight, *self._layout, list(features.shape))
        result: Tensor = operators._convolution_pointwise(
            features, self._packed, self._bias, *self._layout, *self._after, ""
        )
        return result


def can_pack() -> bool:
    """The operators are private, so a torch without them keeps its plain convolutions."""
    present = all(hasattr(torch.ops.mkldnn, name) for name in ("_reorder_convolution_weight", "_convolution_pointwise"))
    return present and torch.backends.cpu.get_cpu_capability().startswith("AVX")


def pack_convolutions(module: nn.Module) -> None:
    """After batch norm is folded. An activation that follows a convolution is fused with it."""
    children = [(name, child) for name, child in module.named_children() if not isinstance(child, nn.Identity)]
    for (name, child), (next_name, following) in zip(children, [*children[1:], ("", None)], strict=False):
        if not isinstance(child, nn.Conv2d):
            pack_convolutions(child)
            continue
        fuses = isinstance(module, nn.Sequential) and isinstance(following, nn.ReLU | nn.LeakyReLU)
        setattr(module, name, _PackedConvolution(child, following if fuses else None))
        if fuses:
            setattr(module, next_name, nn.Identity())
