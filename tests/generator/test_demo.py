import subprocess
import sys

from PIL import Image

from defocal.frames import read_frame


def test_demo_is_closer_to_the_lens_than_the_sharp_render_is(tmp_path):
    flags = ["demo", "--width", "128", "--samples", "12"]
    command = [sys.executable, "-X", "importtime", "-m", "defocal", *flags]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]
    assert "| torch\n" not in done.stderr
    sharp, defocal, cycles, look = (
        read_frame(tmp_path / f"demo/{name}.exr").rgba.clip(0, 1)
        for name in ("sharp", "defocal", "cycles", "look")
    )
    assert abs(defocal - cycles).mean() < 0.6 * abs(sharp - cycles).mean()
    assert look[:20, :20, :3].mean() < 0.85 * defocal[:20, :20, :3].mean()  # its corners darken
    with Image.open(tmp_path / "demo/demo.png") as picture:
        assert picture.width > 4 * 128
