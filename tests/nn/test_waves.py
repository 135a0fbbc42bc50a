"""Convolutions by waves give what torch's give, and are used only where they are faster."""

import copy

import pytest
import torch
from torch import nn
from torch.nn.functional import conv2d

from cilbench import Backbone
from cilbench.nn import waves
from cilbench.nn.waves import WaveConv, convolve, use_waves


@pytest.fixture(autouse=True)
def without_a_matrix_unit(monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_amx_tile_supported", lambda: False)
    torch.manual_seed(0)


@pytest.fixture
def convolved(monkeypatch):
    """The shape of each batch of maps that has gone through waves."""
    shapes = []

    def noting(maps, weight, stride):
        shapes.append(tuple(maps.shape))
        return convolve(maps, weight, stride)

    monkeypatch.setattr(waves, "convolve", noting)
    return shapes


def torchs(maps, weight, stride):
    return conv2d(maps, weight.to(maps.dtype), stride=stride, padding=1)


def outputs_and_gradients(function, maps, weight, stride=1):
    maps, weight = maps.detach().requires_grad_(), weight.detach().requires_grad_()
    outputs = function(maps, weight, stride)
    above = torch.randn(outputs.shape, generator=torch.Generator().manual_seed(1))
    return outputs, *torch.autograd.grad(outputs, (maps, weight), above.to(outputs))


@pytest.mark.parametrize("stride", [1, 2, 3])
@pytest.mark.parametrize("shape", [(1, 1), (2, 2), (3, 3), (4, 4), (7, 7), (8, 8), (3, 6), (9, 1)])
def test_outputs_and_gradients_are_exact_but_for_rounding(shape, stride):
    maps, weight = torch.randn(5, 3, *shape).double(), torch.randn(4, 3, 3, 3).double()
    torch.testing.assert_close(
        outputs_and_gradients(convolve, maps, weight, stride),
        outputs_and_gradients(torchs, maps, weight, stride),
    )


@pytest.mark.parametrize("side", [4, 8])
def test_in_bf16_they_are_within_a_percent(side):
    maps, weight = torch.randn(24, 64, side, side).relu().bfloat16(), torch.randn(64, 64, 3, 3)
    found = outputs_and_gradients(convolve, maps, weight)
    expected = outputs_and_gradients(torchs, maps.float(), weight)
    for ours, exact in zip(found, expected, strict=True):
        assert (ours - exact).norm() < 0.01 * exact.norm()


def test_a_plugin_can_take_second_derivatives_and_one_gradient_per_sample():
    maps = torch.randn(2, 2, 2, 3, dtype=torch.double, requires_grad=True)
    weight = torch.randn(2, 2, 3, 3, dtype=torch.double, requires_grad=True)
    assert torch.autograd.gradgradcheck(convolve, (maps, weight, 1))

    def per_sample(function):
        gradient = torch.func.grad(lambda weight, one: function(one, weight, 1).square().sum())
        return torch.vmap(gradient, in_dims=(None, 0))(weight, maps[:, None])

    torch.testing.assert_close(per_sample(convolve), per_sample(torchs))


@pytest.mark.parametrize(
    "unsuitable",
    [
        {"kernel_size": 5},
        {"stride": (1, 2)},
        {"padding": 0},
        {"padding": "same"},
        {"dilation": 2},
        {"padding_mode": "reflect"},
        {"groups": 2},
        {"bias": True},
        {"in_channels": 8},
    ],
)
def test_other_convolutions_are_left_alone(unsuitable):
    usual = {"in_channels": 64, "out_channels": 64, "kernel_size": 3, "padding": 1, "bias": False}
    network = nn.Sequential(nn.Conv2d(**usual), nn.Conv2d(**usual | unsuitable))
    before = copy.deepcopy(network.state_dict())
    use_waves(network)
    assert [type(layer) for layer in network] == [WaveConv, nn.Conv2d]
    torch.testing.assert_close(network.state_dict(), before, rtol=0, atol=0)


@pytest.mark.parametrize(("capability", "times"), [("AVX2", 1), ("AVX512", 0), ("DEFAULT", 0)])
def test_in_fp32_only_a_cpu_with_avx2_uses_waves(capability, times, convolved, monkeypatch):
    monkeypatch.setattr(torch.backends.cpu, "get_cpu_capability", lambda: capability)
    layer, maps = WaveConv(64, 64, 3, padding=1, bias=False), torch.randn(24, 64, 8, 8)
    torch.testing.assert_close(layer(maps), torchs(maps, layer.weight, 1), rtol=0, atol=1e-5)
    assert len(convolved) == times


def test_only_large_batches_of_small_maps_train_by_waves(convolved):
    layer = WaveConv(64, 64, 3, padding=1, bias=False)
    maps = torch.randn(24, 64, 8, 8).bfloat16()
    with torch.autocast("cpu", torch.bfloat16):
        layer(maps[:4])
        layer(maps.repeat(1, 1, 2, 2))
        with torch.no_grad():
            layer(maps)
        assert not convolved
        layer(maps)
    assert convolved == [maps.shape]


def test_a_resnet_trains_its_middle_layers_by_waves(convolved, monkeypatch):
    monkeypatch.setattr("cilbench.nn.precision._cpu_has_bf16", lambda: True)
    Backbone("resnet18", (64, 64), "bf16")(torch.randn(24, 1, 64, 64))
    assert convolved == [(24, 128, 8, 8)] * 3 + [(24, 256, 4, 4)] * 4
