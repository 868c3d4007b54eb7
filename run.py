#!/usr/bin/env python3
"""Sets Emberwing up in .venv, and runs it. It needs nothing but Python.

python3 run.py demo            or any other emberwing command; with none, it opens the station
python3 run.py test            the tests; further arguments go to pytest
python3 run.py add-training    adds PyTorch and libreyolo, for `model train`
"""

from __future__ import annotations

import ctypes.util
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
SCRIPTS = "Scripts" if os.name == "nt" else "bin"

# What the Qt and OpenCV wheels expect of a Linux system, with the Debian package of each.
LIBRARIES = {
    "GL": "libgl1",
    "EGL": "libegl1",
    "glib-2.0": "libglib2.0-0",
    "dbus-1": "libdbus-1-3",
    "fontconfig": "libfontconfig1",
    "xkbcommon": "libxkbcommon0",
}
# OpenGL without a GPU, for the commands that run the simulated camera.
MESA_LIBRARIES = {"EGL_mesa": "libegl-mesa0 libgl1-mesa-dri"}
X11_LIBRARIES = {
    "xkbcommon-x11": "libxkbcommon-x11-0",
    "xcb-cursor": "libxcb-cursor0",
    "xcb-icccm": "libxcb-icccm4",
    "xcb-keysyms": "libxcb-keysyms1",
    "xcb-shape": "libxcb-shape0",
}


def missing_packages(needs_display: bool, needs_mesa: bool) -> list[str]:
    if not sys.platform.startswith("linux"):
        return []
    wanted = {**LIBRARIES, **(X11_LIBRARIES if needs_display else {}), **(MESA_LIBRARIES if needs_mesa else {})}
    return " ".join(packages for library, packages in wanted.items() if not ctypes.util.find_library(library)).split()


def install_system_libraries(needs_display: bool, needs_mesa: bool) -> None:
    packages = missing_packages(needs_display, needs_mesa)
    if packages and shutil.which("apt-get") and os.geteuid() == 0:
        succeeds("apt-get", "update", "-qq")
        succeeds("apt-get", "install", "-y", "-qq", *packages)
        packages = missing_packages(needs_display, needs_mesa)
    if packages:
        sys.exit(f"System libraries are missing. On Debian or Ubuntu: sudo apt-get install {' '.join(packages)}")


def find_uv() -> str:
    own = ROOT / ".venv-uv"
    search_path = os.pathsep.join([str(own / SCRIPTS), os.environ.get("PATH", "")])
    if not shutil.which("uv", path=search_path):
        if not succeeds(sys.executable, "-m", "venv", str(own)):
            sys.exit("Python's venv module is missing. On Debian or Ubuntu: sudo apt-get install python3-venv")
        succeeds(str(own / SCRIPTS / "python"), "-m", "pip", "install", "--quiet", "uv")
    return shutil.which("uv", path=search_path) or sys.exit("pip could not install uv. Is the network up?")


def succeeds(*command: str) -> bool:
    # Standard output is kept for the command's own result, which may be JSON.
    return subprocess.call(command, cwd=ROOT, stdout=sys.stderr) == 0


def main(arguments: list[str]) -> int:
    station = ROOT / ".venv" / SCRIPTS / "emberwing"
    # A kill must not wait for an installer, or fail with it.
    if arguments[:1] == ["kill"] and shutil.which(str(station)):
        return subprocess.call([str(station), *arguments])
    testing = arguments[:1] == ["test"]
    opens_window = not testing and "--headless" not in arguments and "DISPLAY" in os.environ
    install_system_libraries(opens_window, needs_mesa=bool({"demo", "sim", "render", "test"} & set(arguments[:2])))
    os.environ["UV_PROJECT_ENVIRONMENT"] = str(ROOT / ".venv")
    os.environ.pop("VIRTUAL_ENV", None)
    adding_training = arguments == ["add-training"]
    groups = [] if testing else ["--no-dev", "--extra=train"] if adding_training else ["--no-dev"]
    if not succeeds(find_uv(), "sync", "--frozen", "--inexact", *groups):
        sys.exit("The Python packages could not be installed; the lines above say why.")
    if adding_training:
        return 0
    program, arguments = ("pytest", arguments[1:]) if testing else ("emberwing", arguments)
    executable = str(ROOT / ".venv" / SCRIPTS / program)
    if testing:
        os.chdir(ROOT)
    if os.name == "posix":
        os.execv(executable, [executable, *arguments])
    return subprocess.call([executable, *arguments])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
