"""Slow waste: what is always on, its creep, and a fridge that works harder than it did."""

from collections.abc import Iterator

import numpy as np

from wattsplit.core import words
from wattsplit.core.arrays import Floats
from wattsplit.core.span import DAY_MS, Span
from wattsplit.core.words import format_power
from wattsplit.engine.model import Appliance
from wattsplit.engine.usage import JOULES_PER_KWH, Energy
from wattsplit.results.findings.finding import Finding
from wattsplit.results.findings.recent import KWH_A_YEAR_PER_W, Recent, kwh_of

_LATELY_DAYS = 14
_FEWEST_DAYS = 7
_NOTABLE_ALWAYS_ON_W = 40
_CREEP_W, _CREEP_SHARE = 20, 0.2
_LONGER_SHARE = 0.3
_LONGER_SHARE_ACROSS_SEASONS = 0.5  # a warm kitchen alone adds a third


def always_on(recent: Recent) -> Iterator[Finding]:
    lately = _lately(recent)
    daily_w = _daily_w(lately, lately.quarters["always_on_kwh"])
    if not len(daily_w):
        return
    now_w = float(np.median(daily_w))
    if now_w >= _NOTABLE_ALWAYS_ON_W:
        share = lately.quarters["always_on_kwh"].sum() / lately.quarters["total_kwh"].sum()
        kwh = 10 * KWH_A_YEAR_PER_W
        each = words.money(kwh * recent.price(), recent.tariffs.currency, 0) if recent.tariffs else words.kwh(kwh)
        yield recent.finding(
            "always_on",
            f"{format_power(now_w)} is always on",
            f"Your home hardly ever drew less than this in {words.count(len(daily_w), 'day')}, even at night. "
            f"It is {words.percent(share)} of all that you use.",
            "Watch the current power while you unplug things on standby, such as set-top boxes, consoles and pumps. "
            f"Each 10 W is {each} a year.",
            yearly_kwh=now_w * KWH_A_YEAR_PER_W,
        )
    before = recent.earlier
    before_w = _daily_w(before, before.quarters["always_on_kwh"])
    if _has_risen(before_w, daily_w, _CREEP_SHARE) and (rise_w := now_w - float(np.median(before_w))) >= _CREEP_W:
        yield recent.finding(
            "always_on_creep",
            f"Always-on has crept up by {format_power(rise_w)}",
            f"It was {format_power(now_w - rise_w)} before ({_dates(recent, before)}), "
            f"and {format_power(now_w)} in the last two weeks.",
            "Look for something that has been plugged in, or left on, since then.",
            yearly_kwh=rise_w * KWH_A_YEAR_PER_W,
        )


def longer_fridges(recent: Recent) -> Iterator[Finding]:
    fridges = recent.appliances("fridge")
    if not fridges:
        return
    lately, before = _lately(recent), recent.earlier
    same_season = len(before.quarters) and before.quarters["t_ms"][0] < recent.end_ms - 300 * DAY_MS
    share = _LONGER_SHARE if same_season else _LONGER_SHARE_ACROSS_SEASONS

    def daily_w(energy: Energy, *appliances: Appliance) -> Floats:
        return _daily_w(energy, np.sum([kwh_of(energy, appliance) for appliance in appliances], axis=0))

    for fridge in fridges:
        before_w, lately_w, runs = daily_w(before, fridge), daily_w(lately, fridge), recent.runs_of(fridge)
        # A fridge that was missed on some days then has only become easier to see.
        if (
            not len(runs)
            or not _has_risen(before_w, lately_w, share)
            or _quartile(before_w, 1) < np.median(before_w) / 2
        ):
            continue
        was_w, now_w = float(np.median(before_w)), float(np.median(lately_w))
        # Like fridges swap runs, so all of them together must show the rise too.
        together_w = np.median(daily_w(lately, *fridges)) - np.median(daily_w(before, *fridges))
        hours_per_w = 24 / max(float(np.median(runs["watts"])), now_w)
        if was_w * hours_per_w >= 2 and together_w >= (now_w - was_w) / 2:
            yield recent.finding(
                "fridge_longer",
                f"{fridge.name} runs longer than it used to",
                f"It ran for about {now_w * hours_per_w:.0f} hours a day in the last two weeks, "
                f"against {was_w * hours_per_w:.0f} before ({_dates(recent, before)}).",
                "Check the door seal, the ice inside and the dust on the coils."
                + ("" if same_season else " A warmer room may explain part of it."),
                appliance=fridge,
                yearly_kwh=(now_w - was_w) * KWH_A_YEAR_PER_W,
            )


def _lately(recent: Recent) -> Energy:
    return recent.energy.between(Span(recent.end_ms - _LATELY_DAYS * DAY_MS, recent.end_ms + DAY_MS))


def _daily_w(energy: Energy, kwh: Floats) -> Floats:
    """The mean power on each day that has data for half of it or more."""
    _, day = np.unique(energy.quarters["t_ms"] // DAY_MS, return_inverse=True)
    covered_s = np.bincount(day, energy.quarters["covered_s"])
    enough = covered_s >= DAY_MS / 2000
    return np.bincount(day, kwh)[enough] * JOULES_PER_KWH / covered_s[enough]


def _has_risen(before_w: Floats, lately_w: Floats, share: float) -> bool:
    """By that share in the median, and on most days: a few odd ones make no trend."""
    if min(len(before_w), len(lately_w)) < _FEWEST_DAYS:
        return False
    return bool(np.median(lately_w) > (1 + share) * np.median(before_w)) and _quartile(lately_w, 1) > _quartile(
        before_w, 3
    )


def _quartile(values: Floats, which: int) -> float:
    return float(np.quantile(values, which / 4))


def _dates(recent: Recent, energy: Energy) -> str:
    return words.days(*(recent.clock.moment(t_ms).date() for t_ms in energy.quarters["t_ms"][[0, -1]]))
