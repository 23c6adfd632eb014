"""Every CUDA path for a few steps. test_pretended_gpu.py runs this file in a process of its own."""

import pytest
import torch

import raydaf
from raydaf.features.hardware import local_hardware
from raydaf.methods.base import GradientMethod
from raydaf.methods.registry import find_methods
from raydaf.testing import toy_task
from raydaf.training.fitting import predict

KINDS = {name: source.load() for name, source in find_methods().items() if issubclass(source.load(), GradientMethod)}


def test_the_pretence_catches_mistakes():
    on_gpu = torch.ones(2, 2, device="cuda")
    with pytest.raises(RuntimeError, match="both cuda and cpu"):
        on_gpu + torch.ones(2)
    with pytest.raises(RuntimeError, match="numpy"):
        on_gpu.numpy()
    with local_hardware(True).autocast():
        assert (on_gpu @ on_gpu).dtype == torch.bfloat16


@pytest.mark.parametrize("name", KINDS)
def test_a_frozen_fit(name):
    for setting in KINDS[name].settings:
        toy = toy_task(KINDS[name], setting)
        method, feed = toy.fit(hardware=local_hardware(True), steps=3, imbalance=1, clip=1), toy.feed("cuda")
        assert all(tensor.is_cuda for tensor in method.state_dict().values())
        assert predict(method, feed.layout, feed.everything()).probabilities.is_cpu


@pytest.mark.parametrize("name", ["attention-align", "self-supervised"])
def test_extraction_fine_tuning_and_prediction(name, pictures, tiny_backbone, tmp_path):
    options = {"method": name, "task": "alpha:beta", "backbone": tiny_backbone, "image_size": 32, "mode": "finetune"}
    settings = {"steps": 2, "finetune_steps": 3, "batch_size": 4, "augmentation": "pca", "train_norms": True}
    fitted = raydaf.trial(pictures, **options, set=settings, save=tmp_path).fitted
    assert all(parameter.is_cuda for parameter in fitted.method.parameters())
    assert len(raydaf.predict(tmp_path, pictures / "beta")) == 36
    assert len(raydaf.load(tmp_path).cuda().label(torch.zeros(2, 3, 40, 50, dtype=torch.uint8).cuda())) == 2
