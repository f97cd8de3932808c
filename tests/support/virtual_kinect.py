"""Runs commands with the shared virtual Kinect plugged in below the real libusb."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import needs

MODELS = ["1414", "1473", "k4w"]


class VirtualKinect:
    """Built once in `folder`, to loop over a recording."""

    def __init__(self, folder, recording):
        tool = needs.shared("tools/virtual-kinect/vk.py")
        needs.program("umockdev-run")
        needs.program("gcc")
        if not Path("/usr/include/libfreenect.h").exists():
            pytest.skip("needs Debian's libfreenect-dev")
        self.folder = Path(folder)
        command = [sys.executable, "-B", tool, "--recording", recording, "true"]
        subprocess.run(command, env={**os.environ, "VK_DIR": str(folder), "VK_MODEL": "1414"}, check=True)

    def prefix(self, model="1414", **settings):
        """What to put before a command. `settings` are the tool's own, such as VK_DROP=1000."""
        variables = [f"{key}={value}" for key, value in {"VK_DIR": self.folder, "VK_MODEL": model, **settings}.items()]
        preload = 'LD_PRELOAD="$VK_DIR/vkinect.so:$LD_PRELOAD" exec "$@"'
        devices = str(self.folder / f"{model}.umockdev")
        return ["env", *variables, "umockdev-run", "-d", devices, "--", "sh", "-c", preload, "sh"]

    def run(self, *command, model="1414", **settings):
        command = [*self.prefix(model, **settings), *map(str, command)]
        return subprocess.run(command, cwd=needs.ROOT, capture_output=True, text=True, timeout=120)

    def start(self, *command, model="1414", **settings):
        command = [*self.prefix(model, **settings), *map(str, command)]
        return subprocess.Popen(command, cwd=needs.ROOT, stdout=subprocess.PIPE, text=True)
