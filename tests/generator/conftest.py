"""Every render here happens in a child process, so these tests leave this Blender as it was."""

import hashlib
import subprocess
import sys
from importlib.util import find_spec

import pytest

from defocal.cli import main

collect_ignore_glob = [] if find_spec("bpy") else ["*"]

TINY = "--size 48x32 --shading emission --samples 4 --pinhole-samples 2 --threads 1 --device cpu"


@pytest.fixture(scope="session")
def tiny():
    return TINY.split()


@pytest.fixture(scope="session")
def generate(tiny):
    return lambda out, *flags: main(["generate", "--out", str(out), *tiny, *map(str, flags)])


@pytest.fixture(scope="session")
def reference(generate, tmp_path_factory):
    """Four scenes from one undisturbed run. Copy it before changing it."""
    folder = tmp_path_factory.mktemp("reference")
    assert generate(folder, "--count", 4) == 0
    return folder


@pytest.fixture(scope="session")
def contents():
    def digests(folder):
        files = [folder / "manifest.json", *folder.glob("0*/*")]
        return {
            path.relative_to(folder).as_posix(): hashlib.sha256(path.read_bytes()).hexdigest()
            for path in files
        }

    return digests


@pytest.fixture(scope="session")
def blender():
    """Runs code in a fresh Blender."""

    def run(code, cwd):
        script = f"import bpy, os, sys\n{code}\nsys.stdout.flush()\nos._exit(0)"
        done = subprocess.run([sys.executable, "-c", script], cwd=cwd, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()

    return run
