"""From starting `wattsplit demo` to a report with named appliances."""

import os
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx2

from benchmarks.stack import WATTSPLIT, Process, wait_for


def main() -> None:
    start_s = time.monotonic()
    with TemporaryDirectory() as folder, Process([*WATTSPLIT, "demo", "--http-port", 0], Path(folder, "out")) as demo:
        wait_for(lambda: "Ctrl+C" in demo.log())
        url = demo.log().partition("Report: ")[2].split()[0]
        wait_for(lambda: "Kettle" in httpx2.get(url, trust_env=False, timeout=60).text)
        elapsed_s = time.monotonic() - start_s
        print(f"{elapsed_s:.1f} s, with {demo.cpu_s():.1f} s of CPU, at a load average of {os.getloadavg()[0]:.1f}")


if __name__ == "__main__":
    main()
