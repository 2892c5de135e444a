"""How well provisional live state agrees with the settled analysis in real homes, and what following it costs."""

import argparse
import json
import time

import msgspec
import numpy as np

from benchmarks.alerts import read_home
from benchmarks.stack import HOMES
from wattsplit.core.readings import Readings
from wattsplit.core.span import DAY_MS
from wattsplit.engine.settings import Settings
from wattsplit.extraction import extract
from wattsplit.results.analysis import Analysis
from wattsplit.service.live.catalogue import make_catalogue
from wattsplit.service.live.messages import Live
from wattsplit.service.live.now import describe
from wattsplit.service.live.tracker import Tracker
from wattsplit_edge import live as agent


def compare(readings: Readings, timezone: str, days: int, live_days: int) -> tuple[float, float, float]:
    """The share of live watts that the analysis gives to the same appliance, the reverse, and seconds of CPU a day."""
    count = days * DAY_MS // readings.channel.period_ms
    t_ms, power_w = readings.t_ms[-count:], readings.power_w[-count:]
    analysis = Analysis(extract([Readings(readings.channel, t_ms, power_w)]), Settings(timezone=timezone))
    t_ms, power_w = t_ms[-count * live_days // days :], power_w[-count * live_days // days :]
    catalogue, tracker, sender, cpu_s = make_catalogue(analysis), Tracker(), agent.Live(), 0.0
    live_w = {key: np.zeros(len(t_ms)) for key in catalogue.appliances}
    now = describe(tracker, catalogue, 0)
    for i, (at_ms, watts) in enumerate(zip(t_ms.tolist(), power_w.tolist(), strict=True)):
        if message := sender.note([(readings.channel, watts)], at_ms, at_ms):
            payload, started_s = json.dumps(message), time.process_time()
            tracker.take(msgspec.json.decode(payload, type=Live), catalogue)
            now = describe(tracker, catalogue, at_ms)
            cpu_s += time.process_time() - started_s
        for one in now.appliances:
            live_w[one.id][i] = one.power_w
    settled_w = {key: steps.at(t_ms, 0.0) for key, steps in analysis.appliance_power(analysis.extent).items()}
    both = sum(np.minimum(live_w[key], watts).sum() for key, watts in settled_w.items())
    return both / sum(map(np.sum, live_w.values())), both / sum(map(np.sum, settled_w.values())), cpu_s / live_days


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=14, help="analysed")
    parser.add_argument("--live-days", type=int, default=4, help="the last of them, followed live")
    options = parser.parse_args()
    if not HOMES.exists():
        print("skipped: the real homes in ../shared/homes are absent")
        return
    print(f"{'home':12} {'precision':>9} {'recall':>6} {'CPU s a day':>11}")
    rows = []
    for name in sorted(path.name for path in HOMES.iterdir()):
        rows.append(compare(*read_home(name), options.days, options.live_days))
        print("{:12} {:9.2f} {:6.2f} {:11.2f}".format(name, *rows[-1]))
    print("{:12} {:9.2f} {:6.2f} {:11.2f}".format("mean", *np.mean(rows, axis=0)))


if __name__ == "__main__":
    main()
