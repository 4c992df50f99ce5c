"""What the authors' script does with the same weights: eager float32, NCHW, one slice or tile at a time."""

import statistics
import time

import numpy as np
import torch
from torch.nn import functional

from napari_cddsa.files.models import read_weights
from napari_cddsa.networks.cddsa import build_networks
from napari_cddsa.networks.windows import multiple_of_16, pad_to, to_input


def plain_networks(name, device="cpu"):
    weights = read_weights(name)
    return build_networks(weights.card.architecture, weights.tensors, name).to(device)


@torch.no_grad()
def plain_segment(networks, model, scan):
    """With our own preprocessing and clean-up, so that only the loop differs."""
    view, device, margins = model.encode(scan).view, next(networks.parameters()).device, []
    size = model.card.architecture.input_size
    for index in range(view.count):
        picture = to_input(view.picture(index)[None], model.card.framing)
        padded, inner = pad_to(picture, *(multiple_of_16(max(length, size)) for length in view.grid), -1)
        margins.append(networks(padded.contiguous().to(device))[1][0, :, inner[0], inner[1]].cpu().numpy())
    return view.labels(np.stack(margins) - np.log(model.card.output.threshold / (1 - model.card.output.threshold)))


@torch.no_grad()
def plain_decode(decoder, anatomy, code):
    affine, features = decoder.style(code).unflatten(1, (3, 2, -1))[0], anatomy
    for convolution, (bias, scale) in zip(decoder.convs, affine, strict=False):
        features = decoder.activation(functional.instance_norm(convolution(features), weight=scale, bias=bias))
    pictures = torch.tanh(decoder.convs[-1](features))
    return ((pictures[0].permute(1, 2, 0) + 1) * 127.5).round().byte().numpy()


def alternate(*jobs, rounds=5, warm=True):
    """The median seconds of each job, taking turns so that both meet the same machine."""
    times = [[] for _ in jobs]
    for _ in range(rounds + warm):
        for job, own in zip(jobs, times, strict=True):
            start = time.perf_counter()
            job()
            own.append(time.perf_counter() - start)
    return [statistics.median(own[warm:]) for own in times]


def report(title, reference, ours, faster=True):
    ratio = f"{reference / ours:.2f}x as fast" if faster else f"{ours / reference:.2f}x as long"
    print(f"{title}: {ratio} ({1000 * ours:.0f} ms against {1000 * reference:.0f} ms)", flush=True)
