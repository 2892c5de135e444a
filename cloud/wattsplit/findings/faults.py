"""Trouble that cannot wait: a silent meter, and a fridge that has stopped."""

from collections.abc import Iterator

import numpy as np

from wattsplit.engine.steps import Floats, Steps, Times
from wattsplit.findings.finding import Finding
from wattsplit.findings.recent import YEAR_S, Recent, kwh_of
from wattsplit.recording import Rows
from wattsplit.span import DAY_MS, HOUR_MS, MINUTE_MS, Span
from wattsplit.views import words

SILENCE_IS_URGENT_MS = DAY_MS  # an agent that is only cut off keeps its readings, and most outages end by themselves

_FEWEST_CYCLES = 50
_SHORTEST_STOP_MS = 6 * HOUR_MS
_RETIRED_MS = 7 * DAY_MS
_COMPARED_DAYS = 3


def silent_meter(recent: Recent) -> Iterator[Finding]:
    silence_ms = recent.now_ms - recent.end_ms
    # Data that awaits analysis is no silence.
    if not recent.is_current and not recent.history.pending:
        yield recent.finding(
            "silent_meter",
            "The meter has gone silent",
            f"The last reading is from {recent.when(recent.end_ms)}, {words.ago(silence_ms / 1000)}.",
            "Check that the agent has power, its cable to the meter, and the network.",
            since_ms=recent.end_ms,
            urgent=silence_ms >= SILENCE_IS_URGENT_MS,
        )


def stopped_fridges(recent: Recent) -> Iterator[Finding]:
    if not recent.is_current:
        return
    for fridge in recent.appliances("fridge"):
        runs = recent.runs_of(fridge)
        if len(runs) < _FEWEST_CYCLES:
            continue
        last_ms = int(runs["end_ms"].max())
        if not _SHORTEST_STOP_MS <= recent.end_ms - last_ms <= _RETIRED_MS:
            continue
        next_start_ms = np.append(runs["start_ms"][1:], recent.end_ms)
        *pauses_ms, stop_ms = recent.covered_ms_until(next_start_ms) - recent.covered_ms_until(runs["end_ms"])
        if stop_ms >= max(_SHORTEST_STOP_MS, 1.5 * max(pauses_ms)) and _mains_misses_it(recent, runs, last_ms):
            yearly_kwh = float(kwh_of(recent.energy, fridge).sum()) * YEAR_S / (recent.covered_s - stop_ms / 1000)
            yield recent.finding(
                "fridge_stopped",
                f"{fridge.name} seems to have stopped",
                f"It has not cycled since {recent.when(last_ms)}, {words.duration((recent.end_ms - last_ms) / 1000)} "
                f"ago. It usually rests for {words.duration(float(np.median(pauses_ms)) / 1000)}, "
                f"and uses {words.kwh(yearly_kwh)} a year.",
                "Check that it has power, that it is cold, and that its door is shut.",
                appliance=fridge,
                since_ms=last_ms,
                urgent=True,
                yearly_kwh=yearly_kwh,
            )


def _mains_misses_it(recent: Recent, runs: Rows, last_ms: int) -> bool:
    """The analysis can lose sight of a fridge, so switch-offs of its size must have left the mains too."""
    stop = Span(max(last_ms + MINUTE_MS, recent.end_ms - DAY_MS), recent.end_ms)
    before = Span(last_ms - _COMPARED_DAYS * DAY_MS, last_ms)
    fall_ms, fall_w = _falls(recent.history.mains_power(Span(before.start_ms, stop.end_ms)))
    ends_ms = runs["end_ms"][runs["end_ms"] > before.start_ms]
    fall_ms = fall_ms[np.abs(fall_w / np.median(runs["watts"]) - 1) < 0.25]
    is_own = np.abs(fall_ms[:, None] - ends_ms).min(axis=1) <= 2 * MINUTE_MS
    # Others' switch-offs follow the clock, so they are compared in the same hours of the day.
    same_hours = (fall_ms - stop.start_ms) % DAY_MS < stop.length_ms
    days = float(np.diff(recent.covered_ms_until(np.array(before)))[0]) / DAY_MS
    others = np.count_nonzero(same_hours & ~is_own & (fall_ms < before.end_ms)) / days
    own = np.count_nonzero(is_own) / days * stop.length_ms / DAY_MS
    return bool(own >= 3 and np.count_nonzero(fall_ms >= stop.start_ms) <= others + own / 3)


def _falls(mains: Steps) -> tuple[Times, Floats]:
    """The time and size of each fall, which may take several readings."""
    change_w = np.diff(mains.watts)
    edges = np.flatnonzero(np.diff(np.concatenate([[False], change_w < -10, [False]])))
    firsts, lasts = edges[::2], edges[1::2]
    return mains.t_ms[lasts], mains.watts[firsts] - mains.watts[lasts]
