import numpy as np
import pytest

from defocal import DefocalError, Lens, Model


def test_an_unknown_device_is_named():
    with pytest.raises(DefocalError, match="'tpu'"):
        Model(device="tpu")


@pytest.mark.parametrize("device", ["cuda", "webgpu"])
def test_a_device_matches_the_cpu_or_is_refused_by_name(device):
    try:
        model = Model(device=device)
    except DefocalError as error:
        assert device in str(error)
        return
    random = np.random.default_rng(0)
    rgba = random.random((64, 96, 4), np.float32)
    depth = random.uniform(0.5, 8, (4, 6)).repeat(16, 0).repeat(16, 1).astype(np.float32)
    expected = Model(device="cpu").defocus(rgba, depth, Lens(100, 0.7, 2))
    assert model.device == device
    assert model.defocus(rgba, depth, Lens(100, 0.7, 2)) == pytest.approx(expected, abs=2e-3)
