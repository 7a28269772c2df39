from types import SimpleNamespace

import numpy as np
import OpenEXR
import pytest

import defocal
from defocal.api import shipped_model
from defocal.cli import main

WIDTH, HEIGHT = 64, 48


@pytest.fixture(scope="session")
def scene():
    """A textured card in focus before a textured wall, and what the array API makes of it."""
    rgba = np.random.default_rng(0).random((HEIGHT, WIDTH, 4), np.float32)
    rgba = rgba.astype(np.float16).astype(np.float32)
    rgba[..., 3] = 1
    depth = np.full((HEIGHT, WIDTH), 8, np.float32)
    depth[12:36, 8:28] = 2
    lens = defocal.Lens(100, 0.7, 2)
    blurred = defocal.defocus(rgba, depth, lens)
    assert blurred[:, 40:, :3].std() < 0.5 * rgba[:, 40:, :3].std()

    def channels(colour="", z="Z", kind=np.float32):
        planes = {colour + name: rgba[..., i].astype(kind) for i, name in enumerate("RGBA")}
        return planes | ({z: depth.astype(kind)} if z else {})

    optics = "--focal-length 100 --f-stop 0.7"
    return SimpleNamespace(
        rgba=rgba,
        depth=depth,
        lens=lens,
        blurred=blurred,
        channels=channels,
        optics=optics,
        flags=f"{optics} --focus-distance 2",
    )


@pytest.fixture
def save(tmp_path, monkeypatch):
    """Write an EXR with OpenEXR itself: one dict of channels, or a dict of them by part name."""
    monkeypatch.chdir(tmp_path)

    def save(name, channels, **header):
        for key in {"dataWindow", "displayWindow"} & header.keys():
            header[key] = tuple(np.array(corner, np.int32) for corner in header[key])
        parts = channels if isinstance(next(iter(channels.values())), dict) else {"": channels}
        OpenEXR.File(
            [
                OpenEXR.Part(dict(header), {k: np.ascontiguousarray(v) for k, v in c.items()}, part)
                for part, c in parts.items()
            ]
        ).write(name)

    return save


@pytest.fixture
def apply(tmp_path, monkeypatch, capfd):
    """Run `defocal apply` in the test's folder. The real model is opened once for all tests."""

    def open_model(path, device):
        return shipped_model() if (path, device) == (None, "auto") else defocal.Model(path, device)

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("defocal.commands.apply.Model", open_model)

    def apply(line, *more, status=0):
        capfd.readouterr()
        returned = main(["apply", *line.split(), *map(str, more)])
        printed = capfd.readouterr()
        assert returned == status, printed.err
        return printed

    return apply


@pytest.fixture
def refused(apply, tmp_path):
    """The error of a command that must fail in one line and leave the folder as it was."""

    def refused(line, *more):
        before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}
        printed = apply(line, *more, status=1)
        assert {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()} == before
        assert (printed.out, printed.err.count("\n")) == ("", 1)
        return printed.err

    return refused
