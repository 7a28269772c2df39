"""Build the Blender extension: a zip for each platform, with the wheels that it needs.

Needs pip, which downloads the wheels.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import tomllib
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
PYTHONS = ("3.11", "3.13", "3.14")  # Blender 4.5, 5.2 onward, and as Linux distributions build it

# Blender's name for each platform, and the wheel tags that run there.
PLATFORMS = {
    "linux-x64": [f"manylinux_2_{glibc}_x86_64" for glibc in range(28, 16, -1)],
    "windows-x64": ["win_amd64"],
    "macos-arm64": ["macosx_14_0_arm64"],
}
CUDA_PLATFORMS = ("linux-x64", "windows-x64")

# Blender itself has numpy and OpenImageIO. Later OpenCVs do not support Blender 4.5's numpy 1.
LIBRARIES = ["OpenEXR>=3.5", "opencv-python-headless==4.11.*", "threadpoolctl>=3.5"]
RUNTIME = ["onnxruntime>=1.24.4", "onnxruntime-ep-webgpu"]
CUDA_RUNTIME = ["onnxruntime-gpu>=1.24"]

# The zip keeps the repository's layout, so that generator/render.py finds its packages. Only a
# background process runs that launcher, so Blender's own sys.path is never edited.
SOURCES = ("addon/defocal", "generator", "LICENSE")
ENTRY_POINT = "from .addon.defocal.blender import register, unregister\n"


def build(out: Path, platform: str, cuda: bool = False) -> Path:
    manifest = (ROOT / "blender_manifest.toml").read_text(encoding="utf-8")
    version = tomllib.loads(manifest)["version"]
    path = out / f"defocal-{version}-{platform}{'-cuda' if cuda else ''}.zip"
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out) as stage:
        requirements = LIBRARIES + (CUDA_RUNTIME if cuda else RUNTIME)
        wheels = download(requirements, platform, Path(stage))
        listed = json.dumps([f"./wheels/{wheel.name}" for wheel in wheels], indent=2)
        partial = Path(stage) / path.name
        with zipfile.ZipFile(
            partial, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False
        ) as archive:
            header = f'platforms = ["{platform}"]\nwheels = {listed}\n\n'
            archive.writestr("blender_manifest.toml", header + manifest)
            archive.writestr("__init__.py", ENTRY_POINT)
            for source in source_files():
                archive.write(source, source.relative_to(ROOT).as_posix())
            for wheel in wheels:
                archive.write(wheel, f"wheels/{wheel.name}", zipfile.ZIP_STORED)
        partial.replace(path)
    return path


def download(requirements: list[str], platform: str, folder: Path) -> list[Path]:
    tags = [f"--platform={tag}" for tag in PLATFORMS[platform]]
    for python in PYTHONS:
        # Their own dependencies serve tools that Defocal never imports, or are numpy.
        options = ["--quiet", "--no-deps", "--only-binary=:all:", f"--python-version={python}"]
        command = [sys.executable, "-m", "pip", "download", f"--dest={folder}", *options, *tags]
        if subprocess.run([*command, *requirements], check=False).returncode:
            sys.exit(f"build.py: error: pip could not download the wheels for {platform}")
    return sorted(folder.glob("*.whl"))


def source_files() -> list[Path]:
    paths = (path for name in SOURCES for path in (ROOT / name, *(ROOT / name).rglob("*")))
    return sorted(
        path
        for path in paths
        if path.is_file() and "__pycache__" not in path.parts and not path.name.startswith(".")
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("dist"), metavar="DIR")
    parser.add_argument(
        "--platform", action="append", choices=list(PLATFORMS), help="only this one (default: all)"
    )
    parser.add_argument(
        "--cuda", action="store_true", help="build the variant with onnxruntime-gpu instead"
    )
    args = parser.parse_args()
    platforms = args.platform or (CUDA_PLATFORMS if args.cuda else PLATFORMS)
    if args.cuda and not set(platforms) <= set(CUDA_PLATFORMS):
        parser.error(f"CUDA exists only for {' and '.join(CUDA_PLATFORMS)}")
    for platform in platforms:
        print(build(args.out, platform, args.cuda))


if __name__ == "__main__":
    main()
