"""Write constraints.txt: the versions that a fresh install with the development extra would take today."""

import json
import subprocess
import sys
from pathlib import Path

_HEADER = """\
# The versions that the service's image and CI install, on Python 3.11 and Linux. `make pins` writes this file.
"""


def main() -> None:
    folder = Path(__file__).resolve().parent
    dry_run = [sys.executable, "-m", "pip", "install", "--dry-run", "--ignore-installed", "--quiet", "--report", "-"]
    report = subprocess.run([*dry_run, f"{folder.parent}[dev]"], check=True, stdout=subprocess.PIPE).stdout
    # Only names and versions are kept. The report's addresses are those of this machine's index.
    found = (package["metadata"] for package in json.loads(report)["install"] if not package["is_direct"])
    pins = sorted(f"{metadata['name'].lower().replace('_', '-')}=={metadata['version']}\n" for metadata in found)
    (folder / "constraints.txt").write_text(_HEADER + "".join(pins))


if __name__ == "__main__":
    main()
