"""Trouble that cannot wait: a silent meter, and a fridge that has stopped."""

from collections.abc import Iterator

import numpy as np

from wattsplit.core import words
from wattsplit.core.recording import Rows
from wattsplit.core.span import DAY_MS, HOUR_MS, MINUTE_MS, Span
from wattsplit.results.findings.finding import Finding
from wattsplit.results.findings.recent import YEAR_S, Recent, falls_of

SILENCE_IS_URGENT_MS = DAY_MS  # an agent that is only cut off keeps its readings, and most outages end by themselves

_FEWEST_CYCLES = 50
_SHORTEST_STOP_MS = 6 * HOUR_MS
_RETIRED_MS = 7 * DAY_MS
_COMPARED_DAYS = 3
_BLOCK_MS = 30 * MINUTE_MS
_CALM_RANGE = 3  # times the fridge's power
_FEWEST_MISSING = 6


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
        # Stray runs may still be put down to it, so look for where its energy fell below a fifth of the usual.
        covered_ms = recent.covered_ms_until(np.append(runs["end_ms"], recent.end_ms))
        kwh_until = runs["kwh"].cumsum()
        last = int((kwh_until - kwh_until[-1] / covered_ms[-1] / 5 * covered_ms[:-1]).argmax())
        last_ms = int(runs["end_ms"][last])
        is_long = covered_ms[-1] - covered_ms[last] >= _SHORTEST_STOP_MS and recent.end_ms - last_ms <= _RETIRED_MS
        if is_long and last >= _FEWEST_CYCLES and _mains_misses_it(recent, runs, last_ms):
            yearly_kwh = float(kwh_until[last] * YEAR_S * 1000 / covered_ms[last])
            pauses_ms = runs["start_ms"][1 : last + 1] - runs["end_ms"][:last]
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
    """A busy home can hide a fridge from the analysis, so its switch-offs must be missing from calm hours too."""
    stop_ms, watts = max(last_ms + MINUTE_MS, recent.end_ms - DAY_MS), float(np.median(runs["watts"]))
    span = Span(last_ms - _COMPARED_DAYS * DAY_MS, recent.end_ms)
    mains = recent.history.mains_power(span)
    block_ms = np.arange(span.start_ms, span.end_ms - _BLOCK_MS + 1, _BLOCK_MS)
    minutes_w = mains.at(block_ms[:, None] + np.arange(0, _BLOCK_MS, MINUTE_MS))
    low_w, high_w = np.quantile(minutes_w, [0.05, 0.95], axis=1)
    calm_ms = block_ms[high_w - low_w <= _CALM_RANGE * watts]  # a gap's NaN is not calm
    calm_before, calm_since = np.count_nonzero(calm_ms < last_ms), np.count_nonzero(calm_ms >= stop_ms)

    fall_ms, fall_w = falls_of(mains)
    fall_ms = fall_ms[np.abs(fall_w / watts - 1) < 0.3]
    is_own = np.abs(fall_ms[:, None] - runs["end_ms"]).min(axis=1) <= 2 * MINUTE_MS
    in_calm = np.isin(fall_ms - (fall_ms - span.start_ms) % _BLOCK_MS, calm_ms)
    before, since = in_calm & (fall_ms < last_ms + MINUTE_MS), fall_ms >= stop_ms
    own, others = np.array([np.sum(before & is_own), np.sum(before & ~is_own)]) * calm_since / max(calm_before, 1)
    is_telling = own >= max(_FEWEST_MISSING, 3 * np.sqrt(others))
    return bool(is_telling and np.sum(since & in_calm) <= others + own / 4 and np.sum(since & is_own) <= own / 8)
