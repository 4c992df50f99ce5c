"""Users' saved styles outlive a shipped model: its successor gets a matrix that makes them paint as they did."""

import numpy as np
import torch

from napari_cddsa.evaluation.scoring import choose_cases
from napari_cddsa.files.model_file import checksum
from napari_cddsa.imaging.metrics import psnr
from napari_cddsa.inference.inspection import bank_codes
from napari_cddsa.inference.model import Model
from napari_cddsa.networks.cddsa import build_networks
from napari_cddsa.networks.styles import random_codes
from napari_cddsa.networks.windows import to_pictures

CODES = 512
STEPS = 600
BATCH = 6


def _painter(weights, windows):
    networks = build_networks(weights.card.architecture, weights.tensors, weights.card.name).requires_grad_(False)
    anatomy = torch.cat([networks.anatomy_encoder(window[None]) for window in windows])
    return lambda chosen, codes: networks.decoder(anatomy[chosen], codes), networks.style_encoder(windows)[0]


def _with_one(codes):
    return torch.nn.functional.pad(codes, (0, 1), value=1)


def style_matrices(old, new, dataset):
    """The new card's `earlier_styles`. Pictures come from the training split."""
    if old.checksum == checksum(new.tensors):
        return old.card.earlier_styles
    model = Model(old, "cpu")
    windows = torch.cat([model.encode(case.read()[0]).view.style_window() for case in choose_cases(dataset, "train")])
    (paint_old, _), (paint_new, new_codes) = _painter(old, windows), _painter(new, windows)
    bank = bank_codes(old.card)
    codes = torch.tensor(np.vstack([bank, random_codes(0, CODES, bank)]))
    centre, spread = codes.mean(0), codes.std(0).max()
    matrix = torch.cat([torch.zeros(codes.shape[1], new_codes.shape[1]), new_codes.mean(0)[None]]).requires_grad_()
    optimiser, random = torch.optim.Adam([matrix], 0.03), np.random.default_rng(0)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, STEPS)

    def both(chosen, styles):
        return paint_old(chosen, styles), paint_new(chosen, _with_one((styles - centre) / spread) @ matrix)

    for _ in range(STEPS):
        optimiser.zero_grad()
        pictures = both(random.choice(len(windows), BATCH), codes[random.choice(len(codes), BATCH)])
        torch.nn.functional.l1_loss(*pictures).backward()
        optimiser.step()
        schedule.step()
    matrix.requires_grad_(False)
    fresh = both(random.choice(len(windows), 32), torch.tensor(random_codes(1, 32, bank)))
    agreement = np.mean(
        [psnr(*pair) for pair in zip(*(to_pictures(each, old.card.framing) for each in fresh), strict=True)]
    )
    print(f"Earlier styles paint as they did to {agreement:.1f} dB")
    linear = matrix[:-1] / spread
    direct = torch.cat([linear, (matrix[-1] - centre @ linear)[None]]).double().numpy()
    earlier = old.card.earlier_styles.items()
    matrices = {key: np.column_stack([rows, np.eye(len(rows))[-1]]) @ direct for key, rows in earlier}
    return {key: tuple(map(tuple, rows.round(5).tolist())) for key, rows in {**matrices, old.checksum: direct}.items()}
