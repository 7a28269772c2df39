"""Render a dataset with nothing installed: blender -b -P generator/render.py -- --out DIR --count N

It is `defocal generate`, and also runs under a Python that has the bpy wheel.
"""

import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path[:0] = [str(HERE), str(HERE.parent / "addon")]

from defocal.cli import run_command  # noqa: E402
from defocal_generator.commands import generate  # noqa: E402

if __name__ == "__main__":
    sys.exit(run_command(generate, "render.py", sys.argv[1:]))
