"""Networks run by ncnn on the CPU. Its Winograd convolutions need under half the multiplications of torch's."""

import ctypes
import io
import threading
from importlib.util import find_spec
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from napari_cddsa.networks.ncnn_graph import INPUT, to_graph


def can_compile() -> bool:
    """ncnn is not installed on macOS, where its OpenMP library would clash with torch's."""
    return find_spec("ncnn") is not None


def _reader(weights: bytes) -> Any:
    """ncnn holds the interpreter while it loads. Read through Python, it lets the window run between layers."""
    import ncnn

    stream, signature = io.BytesIO(weights), ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    address_of = signature(("PyCapsule_GetPointer", ctypes.pythonapi))

    class Reader(ncnn.DataReader):
        def read(self, target: object, size: int) -> int:
            part = stream.read(size)
            ctypes.memmove(address_of(target, None), part, len(part))
            return len(part)

    return Reader()


class Compiled:
    """Stands in for a module's method of folded convolutions, on float32 tensors. Any thread may call it."""

    def __init__(self, module: nn.Module, method: str, large_tiles: bool) -> None:
        """Large Winograd tiles run a fifth faster on large feature maps, and take three times as long to set up."""
        self._graph = to_graph(module, method)
        self._options = {
            **dict.fromkeys(("use_fp16_packed", "use_fp16_storage", "use_fp16_arithmetic"), False),
            **dict.fromkeys(("use_winograd43_convolution", "use_winograd63_convolution"), large_tiles),
            **dict.fromkeys(("use_bf16_packed", "use_bf16_storage", "use_vulkan_compute"), False),
            "openmp_blocktime": 0,
        }
        self._nets: dict[int, Any] = {}
        self._lock = threading.Lock()

    def _net(self, threads: int) -> Any:
        """ncnn lays the weights out for one number of threads."""
        import ncnn

        with self._lock:
            if threads not in self._nets:
                net = ncnn.Net()
                for name, value in {**self._options, "num_threads": threads}.items():
                    setattr(net.opt, name, value)
                net.load_param_mem(self._graph.layers)
                net.load_model(_reader(self._graph.weights))
                self._nets[threads] = net
            return self._nets[threads]

    def __call__(self, batch: Tensor) -> Tensor:
        import ncnn

        net, answers = self._net(torch.get_num_threads()), []
        for picture in np.ascontiguousarray(batch.numpy()):
            with net.create_extractor() as extractor:
                extractor.input(INPUT, ncnn.Mat(picture).clone())
                fault, answer = extractor.extract(self._graph.output)
                if fault:
                    raise MemoryError(f"ncnn stopped with code {fault}")
                answers.append(np.asarray(answer).transpose(1, 2, 0).copy())
        return torch.from_numpy(np.stack(answers)).permute(0, 3, 1, 2)
