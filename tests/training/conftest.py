import importlib.util

import pytest

from defocal.cli import main

collect_ignore_glob = [] if importlib.util.find_spec("torch") else ["*"]

TINY = "--size 64x48 --shading emission --samples 8 --pinhole-samples 4 --threads 1 --device cpu"
SHARES = "--count 8 --validation-share 0.25 --test-share 0.25"


def generated(folder, flags):
    if not importlib.util.find_spec("bpy"):
        pytest.skip("rendering a dataset needs bpy")
    assert main(["generate", "--out", str(folder), *f"{TINY} {SHARES} {flags}".split()]) == 0
    return folder


@pytest.fixture(scope="session")
def many_lenses(tmp_path_factory):
    return generated(tmp_path_factory.mktemp("many"), "--lenses 2")


@pytest.fixture(scope="session")
def one_lens(tmp_path_factory):
    return generated(tmp_path_factory.mktemp("one"), "--preset holmstrom")


@pytest.fixture
def defocal(tmp_path, monkeypatch, capsys):
    """Run a command in the test's folder; the result is what it printed, or its error."""
    monkeypatch.chdir(tmp_path)

    def run(line, *more, status=0):
        capsys.readouterr()
        returned = main([*line.split(), *map(str, more)])
        printed = capsys.readouterr()
        assert returned == status, printed.err
        assert printed.err.count("\n") == status
        return printed.err or printed.out

    return run
