"""A simulated three-phase home through the agent in MicroPython, over TLS to the real service, in a small heap."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.stack import ROOT, Serve, free_port, run_wattsplit
from wattsplit.simulate import simulate_home
from wattsplit_shared.p1 import ARC

_PHASE_SHARES = (0.5, 0.3, 0.2)


def telegram(t_ms: int, power_w: float, import_wh: float) -> bytes:
    winter_time = datetime.fromtimestamp(t_ms / 1000, UTC) + timedelta(hours=1)
    lines = [
        "/XXX5\\SIMULATED",
        "",
        f"0-0:1.0.0({winter_time:%y%m%d%H%M%S}W)",
        f"1-0:1.8.0({import_wh / 1000:010.3f}*kWh)",
    ]
    for code, share in zip((1, 21, 41, 61), (1, *_PHASE_SHARES), strict=True):
        lines.append(f"1-0:{code}.7.0({share * max(power_w, 0) / 1000:06.3f}*kW)")
    text = "\r\n".join([*lines, "!"]).encode()
    return text + b"%04X\r\n" % ARC.of(text)


def telegrams(t_ms: np.ndarray, power_w: np.ndarray) -> Iterator[bytes]:
    import_wh = np.cumsum(power_w * np.diff(t_ms, prepend=t_ms[0])) / 3.6e6
    return map(telegram, t_ms.tolist(), power_w.tolist(), import_wh.tolist())


def serve_with_tls(folder: Path) -> tuple[Serve, str]:
    """The service as `--lan` runs it, but on loopback, and its address for enrolment."""
    https_port = free_port()
    service = Serve(folder, "--lan", "127.0.0.1", "--https-port", https_port, "--mqtts-port", free_port())
    return service, f"https://127.0.0.1:{https_port}"


def enrol(service: Serve, address: str, config: Path, *options: str) -> dict[str, str]:
    """A new household, and its agent's config as `wattsplit-edge setup` writes it."""
    added = run_wattsplit("household", "add", "Home", "--data-dir", service.data_dir, "--json", check=True)
    household = json.loads(added.stdout)
    setup = ["setup", address, household["enrolment_code"], "--config", str(config), *options]
    subprocess.run([sys.executable, "-m", "wattsplit_edge", *setup], check=True, stdout=subprocess.DEVNULL)
    return household


def run_on_board(micropython: str, library: str, config: Path, stream: Iterator[bytes], heap: str) -> dict[str, Any]:
    script = [str(ROOT / "benchmarks/on_board.py"), str(config), str(config.parent / "board-spool")]
    with subprocess.Popen(
        [micropython, "-X", f"heapsize={heap}", *script],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=os.environ | {"MICROPYPATH": library + ":.frozen"},
    ) as board:
        try:
            assert board.stdin
            board.stdin.writelines(stream)
            output = board.communicate()[0]
        finally:
            board.kill()
    return json.loads(output)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=float, default=7)
    parser.add_argument("--period-s", type=int, default=1)
    parser.add_argument("--heap", default="192k")
    parser.add_argument("--micropython", default=str(ROOT / ".tools/bin/micropython"))
    options = parser.parse_args()
    home = simulate_home(11, days=options.days, period_s=options.period_s)
    with tempfile.TemporaryDirectory() as folder:
        service, address = serve_with_tls(Path(folder))
        with service:
            config = Path(folder) / "wattsplit.json"
            household = enrol(service, address, config)
            library = f"{ROOT / 'shared'}:{ROOT / 'edge'}"
            print(run_on_board(options.micropython, library, config, telegrams(home.t_ms, home.mains_w), options.heap))
            stored_kwh = service.settled_summary(household)["total_kwh"]
    sent_kwh = float(np.sum(home.mains_w[:-1] * np.diff(home.t_ms))) / 3.6e9
    print(f"sent {sent_kwh:.3f} kWh; the service has {stored_kwh:.3f} kWh")


if __name__ == "__main__":
    main()
