"""Installing the agent as a system service."""

import os
import shutil
import stat
import subprocess
import sys
from pathlib import Path

from wattsplit_edge.config import SYSTEM_PATH
from wattsplit_edge.errors import AgentError

UNIT_NAME = "wattsplit-edge.service"
UNIT_FOLDER = Path("/etc/systemd/system")
_TEMPLATE = Path(__file__).with_name(UNIT_NAME)
_TEMPLATE_PYTHON = "/opt/wattsplit-edge/bin/python"


def check_installable() -> None:
    if os.geteuid() != 0 or not shutil.which("systemctl"):
        raise AgentError("--systemd needs systemd, and root: run it with sudo")
    for path in (Path(sys.executable), Path(sys.executable).resolve(), _TEMPLATE):
        for folder in path.parents:
            if not folder.stat().st_mode & stat.S_IXOTH:
                raise AgentError(f"the service's plain user cannot enter {folder}: install in /opt/wattsplit-edge")


def unit_text(config_path: Path) -> str:
    text = _TEMPLATE.read_text().replace(_TEMPLATE_PYTHON, '"' + sys.executable.replace("%", "%%") + '"')
    return text.replace(str(SYSTEM_PATH), str(config_path.resolve()).replace("%", "%%"))


def install(config_path: Path) -> None:
    (UNIT_FOLDER / UNIT_NAME).write_text(unit_text(config_path))
    for arguments in (["daemon-reload"], ["enable", UNIT_NAME], ["restart", UNIT_NAME]):
        done = subprocess.run(["systemctl", *arguments], capture_output=True, text=True)
        if done.returncode:
            raise AgentError(f"systemctl {arguments[0]} failed: {' '.join(done.stderr.split())}")
