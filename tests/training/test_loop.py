from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch import nn

from tumorlabel.training.loop import Schedule, fit


class Sum(nn.Module):
    def __init__(self):
        super().__init__()
        self.encoder, self.head = (nn.ParameterList([torch.zeros(1)]) for _ in range(2))

    def forward(self, inputs):
        return inputs + self.encoder[0] + self.head[0]


def test_the_encoder_learns_at_its_share_of_the_rate(tmp_path):
    network, lesson = Sum(), SimpleNamespace(loss=lambda forward, rng, count: -forward(np.zeros(1, np.float32)).sum())
    options = {"learning_rate": 1.0, "encoder_rate": 0.25, "optimizer": torch.optim.SGD, "decay": lambda *_: 1}
    fit(network, lesson, Schedule(epochs=1, steps_per_epoch=1, batch_size=1, **options), tmp_path)
    assert (network.encoder[0].item(), network.head[0].item()) == pytest.approx((0.25, 1))
