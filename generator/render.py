"""Render a dataset with nothing installed: blender -b -P generator/render.py -- --out DIR --count N

It is `defocal generate`, and also runs under a Python that has the bpy wheel.
"""

import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path[:0] = [str(HERE), str(HERE.parent / "addon")]

from defocal.cli import run_command  # noqa: E402
from defocal_generator.commands import generate  # noqa: E402


def own_arguments(argv: list[str], in_blender: bool) -> list[str]:
    """Blender keeps everything before "--" for itself."""
    if "--" in argv:
        return argv[argv.index("--") + 1 :]
    return [] if in_blender else argv[1:]


if __name__ == "__main__":
    sys.exit(run_command(generate, "render.py", own_arguments(sys.argv, "bpy" in sys.modules)))
