"""The real `blender` program on a virtual screen, worked by real keys and clicks."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
PROGRAMS = ("blender", "Xvfb", "openbox", "xdotool")
WIDTH, HEIGHT = 1600, 1000
PATIENCE = 90  # seconds, after which something is taken to hang


def until(condition, what="", seconds=PATIENCE):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"waited in vain for {what or condition}"
        time.sleep(0.02)
    return result


class Desktop:
    """A screen, and a Blender profile with the zip from addon/build.py installed."""

    def __init__(self, folder):
        self.folder = Path(folder)
        build = [ROOT / "addon/build.py", "--platform", "linux-x64", "--out", folder]
        subprocess.run([sys.executable, *build], check=True, capture_output=True)
        (built,) = self.folder.glob("*.zip")
        self.environment = os.environ | {"BLENDER_USER_RESOURCES": str(self.folder / "profile")}
        self.environment["XDG_CACHE_HOME"] = str(folder)
        self.environment.pop("EGL_PLATFORM", None)
        (self.folder / "profile").mkdir()
        self.blender("--command", "extension", "install-file", "-r", "user_default", "-e", built)
        self.blender(
            "-b",
            "--python-expr",
            "import bpy; view = bpy.context.preferences.view\n"
            "view.show_splash = view.use_save_prompt = view.show_tooltips = False\n"
            # In software, a smoothed viewport takes half of all the tests' time.
            "bpy.context.preferences.system.viewport_aa, view.smooth_view = 'OFF', 0\n"
            "bpy.context.preferences.system.use_overlay_smooth_wire = False\n"
            "bpy.ops.wm.save_userpref()",
        )
        self._preferences = (self.folder / "profile/config/userpref.blend").read_bytes()

        size = f"{WIDTH}x{HEIGHT}x24"
        options = ["-displayfd", "1", "-screen", "0", size, "-fbdir", folder, "-nolisten", "tcp"]
        self._screen = subprocess.Popen(["Xvfb", *options], stdout=subprocess.PIPE, text=True)
        self.environment["DISPLAY"] = f":{self._screen.stdout.readline().strip()}"
        self.environment.pop("WAYLAND_DISPLAY", None)
        self._manager = subprocess.Popen(
            ["openbox"], env=self.environment, stderr=subprocess.DEVNULL
        )
        until(lambda: self.xdotool("get_desktop", check=False), "the window manager")

    def blender(self, *arguments, cwd=None):
        """Run one without a window, to its end."""
        done = subprocess.run(
            ["blender", *map(str, arguments)],
            cwd=cwd or self.folder,
            env=self.environment,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def reset_preferences(self):
        (self.folder / "profile/config/userpref.blend").write_bytes(self._preferences)

    def xdotool(self, *arguments, check=True):
        command = ["xdotool", *map(str, arguments)]
        done = subprocess.run(command, env=self.environment, capture_output=True, text=True)
        assert not (check and done.returncode), done.stderr
        return done.stdout.strip()

    def pixels(self):
        """RGB, top row first. Blender's own screenshots are black under software OpenGL."""
        stored = np.fromfile(self.folder / "Xvfb_screen0", np.uint8)[-WIDTH * HEIGHT * 4 :]
        return stored.reshape(HEIGHT, WIDTH, 4)[..., 2::-1]

    def close(self):
        for process in (self._manager, self._screen):
            process.terminate()
            process.communicate()


class Blender:
    """One run of the program. Windows are numbered as they were opened: -1 is the newest."""

    def __init__(self, desktop, folder, *arguments):
        self.desktop, self.folder = desktop, Path(folder)
        for script in (HERE / "agent.py", HERE.parent / "blender/studio.py"):
            shutil.copy(script, folder)
        private = dict.fromkeys(("TMPDIR", "XDG_CACHE_HOME"), str(folder))
        private["MESA_SHADER_CACHE_DIR"] = str(desktop.folder / "shaders")
        with (self.folder / "log.txt").open("w") as log:
            self.process = subprocess.Popen(
                ["stdbuf", "-oL", "blender", *map(str, arguments), "-P", "agent.py"],
                cwd=folder,
                env=desktop.environment | private,
                stdout=log,
                stderr=subprocess.STDOUT,
            )
        self("True")

    @property
    def log(self):
        return (self.folder / "log.txt").read_text(errors="replace")

    def __call__(self, code):
        """Run code in Blender, among agent.py's names, and return its last line's value."""
        (self.folder / "partial.py").write_text(code)
        (self.folder / "partial.py").replace(self.folder / "request.py")
        path = self.folder / "reply.json"
        until(lambda: path.exists() or self.process.poll() is not None, f"Blender to run {code}")
        assert path.exists(), f"Blender ended with status {self.process.returncode}\n{self.log}"
        reply = json.loads(path.read_text())
        path.unlink()
        assert "error" not in reply, reply["error"]
        return reply["value"]

    def until(self, code):
        return until(lambda: self(code), code)

    def settle(self):
        """Wait until neither Blender nor Defocal has anything left to do or to draw."""
        while not all(self("is_idle()") and not time.sleep(0.1) for _ in range(4)):
            self.until("is_idle()")

    def still_life(self, size=(640, 360)):
        self(
            "studio = Studio(FOLDER); studio.still_life(); scene = studio.scene\n"
            f"scene.render.resolution_x, scene.render.resolution_y = {size}\n"
            "scene.cycles.samples, scene.view_settings.view_transform = 4, 'Standard'\n"
            "studio.camera.dof.aperture_fstop = 0.4\n"
            "studio.add_node(); undo_push(); undo_push()"
        )
        self.settle()

    def render(self, *keys, wait=True):
        """Press F12, or other keys, over the 3D Viewport."""
        self(
            "starts = []; bpy.app.handlers.render_init.insert(0, lambda *_, s=starts: s.append(1))"
        )
        self.point_at("VIEW_3D")
        self.key(*keys or ["F12"])
        self.until("bool(starts) and len(windows()) > 1")
        if wait:
            self.settle()

    def window_id(self, window):
        found = self.desktop.xdotool("search", "--onlyvisible", "--class", "blender").split()
        return sorted(found, key=int)[window]

    def origin(self, window):
        """A window's top left on the screen."""
        x, y, height = self(f"w = windows()[{window}]; w.x, w.y, w.height")
        return x, HEIGHT - y - height

    def rectangle(self, kind, window=0, part="WINDOW"):
        left, top, width, height = self(f"rectangle(editor({kind!r}, {window}), {part!r})")
        x, y = self.origin(window)
        return x + left, y + top, width, height

    def raise_window(self, window):
        self.desktop.xdotool("windowactivate", "--sync", self.window_id(window))
        self("True")

    def point(self, x, y):
        """Blender takes the first event in a window for the pointer's arrival, so there are two."""
        for at in (x - 1, x):
            self.desktop.xdotool("mousemove", round(at), round(y))
            self("True")

    def point_at(self, kind, window=0):
        x, y, width, height = self.rectangle(kind, window)
        self.raise_window(window)
        self.point(x + width * 0.3, y + height * 0.5)

    def key(self, *keys):
        self.desktop.xdotool("key", *keys)

    def open_sidebar(self, kind, window=0):
        area = f"editor({kind!r}, {window})"
        self(f"{area}.spaces.active.show_region_ui = True")
        choose = f"setattr(region({area}, 'UI'), 'active_panel_category', 'Defocal')"
        self.until(f"not region({area}, 'UI').is_property_readonly('active_panel_category')")
        self(f"{choose}; {area}.tag_redraw()")

    def click(self, call, kind, window=0):
        """Press the sidebar's button whose Python call starts with `call`."""
        x, y, width, height = self.rectangle(kind, window, "UI")
        self.raise_window(window)
        for down in range(y + 10, y + height, 14):
            self.point(x + width * 0.4, down)
            if self(f"hovered(editor({kind!r}, {window}))").startswith(f"bpy.ops.{call}"):
                return self.desktop.xdotool("click", 1)
        raise AssertionError(f"the sidebar has no button for {call}")

    def place(self, u, v, kind="IMAGE_EDITOR", window=-1):
        """Where a point of the picture, from (0, 0) at its bottom left to (1, 1), is on screen."""
        left, top, _, height = self.rectangle(kind, window)
        x, y, width, tall = self(
            f"area = editor({kind!r}, {window})\n"
            "size = module('node.camera').frame_size(bpy.context.scene)\n"
            "module('ui.editors').placement(bpy.context, area, region(area), size)"
        )
        return round(left + x + u * width), round(top + height - y - v * tall)

    def patch(self, u, v, kind="IMAGE_EDITOR", window=-1, reach=30):
        """The screen's pixels around a point of the picture, from 0 to 1."""
        x, y = self.place(u, v, kind, window)
        return self.desktop.pixels()[y - reach : y + reach, x - reach : x + reach] / 255

    def close(self):
        self.process.kill()
        self.process.wait()
