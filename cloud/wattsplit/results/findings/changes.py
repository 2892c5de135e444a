"""Use that has stepped up in the last weeks: a new load, a jump, or a load whose season has come."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from wattsplit.core import words
from wattsplit.core.arrays import Flags, Floats
from wattsplit.core.kinds import UNKNOWN
from wattsplit.core.span import DAY_MS, QUARTER_MS, Span
from wattsplit.engine.model import Appliance
from wattsplit.results.findings.costs import SEASONAL_TYPES, advice_on, last_years_kwh
from wattsplit.results.findings.days import by_hour, kwh_of, standard_error, usual_hours
from wattsplit.results.findings.finding import Finding, FindingKind
from wattsplit.results.findings.recent import JUDGED_DAYS, YEAR_DAYS, Recent

_MONTH_DAYS = YEAR_DAYS / 12
_NEWS_FOR_DAYS, _BEFORE_DAYS = 63, 56
_FEWEST_DAYS_AFTER, _FEWEST_DAYS_BEFORE = 7, 14
_LEAST_RISE_KWH_A_DAY = 0.4
_LEAST_SHARE_OF_HOME = 0.05
_LEAST_GROWTH_OF_HOME, _LEAST_GROWTH_OF_APPLIANCE = 0.25, 0.5
_STANDARD_ERRORS = 3.5  # high, because the best of many possible days is taken for the start
_CLIPPED_ABOVE = 0.9  # the quantile of days. One feast must not pass for a change
_EMPTY_BELOW = 0.3  # of a usual day's energy above always-on
_MAY_BE_SEASONAL = (UNKNOWN, "water_heater", "tumble_dryer", "lighting", "pump", "fan", "hot_tub")
_NEW_BELOW = 0.1  # of its present use, on average and in any earlier four weeks
_MOST_CAUSES, _LEAST_SHARE_OF_RISE = 3, 0.15


@dataclass(frozen=True)
class Rise:
    """Flags are for `recent.days`."""

    before: Flags
    after: Flags

    @classmethod
    def of(cls, recent: Recent, kwh: Floats, least_growth: float) -> "Rise | None":
        """The clearest step up in the daily energy, if it is recent, large and beyond chance, and still there."""
        days = recent.days
        if kwh[-_FEWEST_DAYS_AFTER:].sum() < _FEWEST_DAYS_AFTER * _LEAST_RISE_KWH_A_DAY / 2:
            return None  # too small for any rise, as most appliances are
        at_home = _days_at_home(recent)
        if not kwh[at_home].any():
            return None
        clipped_kwh = np.minimum(kwh, np.quantile(kwh[at_home & (kwh > 0)], _CLIPPED_ABOVE))
        # A row for each day on which the step may have come. Days too early for news are tried too, or an old step
        # would be put on the first day that is not.
        ago_ms = days.start_ms[at_home & days.within(recent.last(_NEWS_FOR_DAYS + JUDGED_DAYS)), None] - days.start_ms
        splits = cls((ago_ms > 0) & (ago_ms <= _BEFORE_DAYS * DAY_MS), ago_ms <= 0)
        before, after = splits.before & at_home, splits.after & at_home
        count_before, count_after = before.sum(axis=1).clip(1), after.sum(axis=1)
        step_kwh = after @ clipped_kwh / count_after - before @ clipped_kwh / count_before
        enough = (count_before >= _FEWEST_DAYS_BEFORE) & (count_after >= _FEWEST_DAYS_AFTER)
        if not enough.any():
            return None
        best = int(np.where(enough, step_kwh / np.sqrt(1 / count_before + 1 / count_after), -np.inf).argmax())
        rise, before, after = cls(splits.before[best], splits.after[best]), before[best], after[best]
        was_kwh, rise_kwh = float(kwh[before].mean()), min(rise.of_mean(kwh), step_kwh[best])
        least_kwh = max(_LEAST_RISE_KWH_A_DAY, _LEAST_SHARE_OF_HOME * days.total_kwh[before].mean())
        is_recent = days.within(recent.last(_NEWS_FOR_DAYS))[after].all()
        is_large = rise_kwh >= max(least_kwh, least_growth * was_kwh)
        is_clear = step_kwh[best] >= _STANDARD_ERRORS * standard_error(clipped_kwh[before], clipped_kwh[after])
        goes_on = kwh[after][-_FEWEST_DAYS_AFTER:].mean() >= was_kwh + rise_kwh / 2
        is_doubtful = recent.may_be_the_weather(rise_kwh, rise.of_mean(days.export_kwh))
        return rise if is_recent and is_large and is_clear and goes_on and not is_doubtful else None

    def of_mean(self, kwh: Floats) -> float:
        """By how much that daily energy has risen."""
        return float(kwh[self.after].mean() - kwh[self.before].mean())


def _days_at_home(recent: Recent) -> Flags:
    """The days that are looked at, less those on which the home stood empty. A return from a holiday is no rise."""
    days = recent.days
    looked_at = days.within(recent.last(_NEWS_FOR_DAYS + JUDGED_DAYS + _BEFORE_DAYS))
    if looked_at.sum() < _FEWEST_DAYS_BEFORE + _FEWEST_DAYS_AFTER:
        return np.zeros_like(looked_at)
    active_kwh = days.total_kwh - days.always_on_kwh
    # Of the quieter half, or the days before a large rise would pass for a holiday.
    usual_kwh = min(np.median(half) for half in np.array_split(active_kwh[looked_at], 2))
    return looked_at & (active_kwh >= _EMPTY_BELOW * usual_kwh)


def home_rise(recent: Recent) -> Iterator[Finding]:
    """It needs no appliances, so it works on any readings."""
    days = recent.days
    rise = Rise.of(recent, days.total_kwh, _LEAST_GROWTH_OF_HOME)
    # Most days must show it: a few heavy ones are no new habit.
    if rise is None or np.median(days.total_kwh[rise.after]) <= np.quantile(days.total_kwh[rise.before], 0.75):
        return
    since_ms, rise_kwh = int(days.start_ms[rise.after][0]), rise.of_mean(days.total_kwh)
    before, after = (
        recent.year.between(span.rounded_out(QUARTER_MS))
        for span in (Span(since_ms - _BEFORE_DAYS * DAY_MS, since_ms), Span(since_ms, recent.end_ms))
    )
    was, now = (by_hour(energy, energy.quarters["total_kwh"], recent.clock) for energy in (before, after))
    growth = words.percent(rise_kwh / max(days.total_kwh[rise.before].mean(), _LEAST_RISE_KWH_A_DAY))
    is_seasonal = _rose_a_year_ago(recent, rise, days.total_kwh)
    yield recent.finding(
        "seasonal_load" if is_seasonal else "jump",
        f"Your use is up by {growth}{', as at this time last year' if is_seasonal else ''}",
        f"{_monthly(recent, rise, days.total_kwh, 'Your home')} The extra is used {usual_hours(now - was)}."
        f"{_causes(recent, rise)}",
        "Heating, cooling and lights follow the season. Their thermostats and timers matter most."
        if is_seasonal
        else "Think back to what changed then: a heater or a cooler, a new appliance, or more people at home.",
        since_ms=since_ms,
        episode_kwh=rise_kwh * days.covered[rise.after].sum(),
    )


def appliance_rises(recent: Recent) -> Iterator[Finding]:
    days = recent.days
    for appliance in recent.history.roster.appliances.values():
        kwh = days.kwh_of(appliance)
        rise = Rise.of(recent, kwh, _LEAST_GROWTH_OF_APPLIANCE)
        # Unless the home's total shows it too, the engine has only learned to see what was always there.
        if rise and rise.of_mean(days.total_kwh) >= rise.of_mean(kwh) / 2:
            yield _describe(recent, appliance, rise, kwh)


def _describe(recent: Recent, appliance: Appliance, rise: Rise, kwh: Floats) -> Finding:
    since_ms, now_kwh = int(recent.days.start_ms[rise.after][0]), float(kwh[rise.after].mean())
    earlier_kwh = np.convolve(kwh[~rise.after], np.ones(JUDGED_DAYS) / JUDGED_DAYS)
    hours = usual_hours(by_hour(recent.energy, kwh_of(recent.energy, appliance), recent.clock))
    evidence = f"{_monthly(recent, rise, kwh, 'It')} It runs {hours}."
    kind: FindingKind
    if appliance.type in SEASONAL_TYPES or (appliance.type in _MAY_BE_SEASONAL and _rose_a_year_ago(recent, rise, kwh)):
        kind, title = "seasonal_load", f"{appliance.name} is in its season"
        if yearly_kwh := last_years_kwh(recent, appliance):
            evidence += f" The last twelve months came to {recent.amount(yearly_kwh, appliance)}."
    elif max(earlier_kwh.max(), kwh[rise.before].mean()) < _NEW_BELOW * now_kwh:
        kind, title = "new_load", f"Something new: {appliance.name}"
    else:
        kind, title = "jump", f"{appliance.name} uses much more than it did"
    return recent.finding(
        kind,
        title,
        evidence,
        advice_on(recent, appliance),
        appliance=appliance,
        since_ms=since_ms,
        episode_kwh=rise.of_mean(kwh) * recent.days.covered[rise.after].sum(),
        estimate_note=recent.estimate_note(appliance, Span(since_ms, recent.end_ms)),
    )


def _rose_a_year_ago(recent: Recent, rise: Rise, kwh: Floats) -> bool:
    """Whether the same weeks of last year were most of the way up to the present level."""
    last_year = recent.days.within(Span(recent.last(YEAR_DAYS + JUDGED_DAYS).start_ms, recent.last(YEAR_DAYS).start_ms))
    if last_year.sum() < _FEWEST_DAYS_BEFORE:
        return False
    return bool(kwh[last_year].mean() >= kwh[rise.before].mean() + 2 / 3 * rise.of_mean(kwh))


def _monthly(recent: Recent, rise: Rise, kwh: Floats, subject: str) -> str:
    was_kwh, now_kwh = (float(kwh[days].mean()) * _MONTH_DAYS for days in (rise.before, rise.after))
    before = words.kwh(was_kwh) if was_kwh >= 1 else "next to nothing"
    cost = f" That is {recent.amount(now_kwh - was_kwh)} more a month." if recent.tariffs else ""
    since = recent.day(recent.days.start_ms[rise.after][0])
    return f"{subject} has used {words.kwh(now_kwh)} a month since about {since}, against {before} before.{cost}"


def _causes(recent: Recent, rise: Rise) -> str:
    days, appliances = recent.days, recent.history.roster.appliances.values()
    parts = [
        ("always-on", days.always_on_kwh),
        ("loads that were not told apart", days.other_kwh),
        *((one.name + " as estimated" * bool(one.estimate), days.kwh_of(one)) for one in appliances),
    ]
    rises = sorted(((rise.of_mean(kwh), name) for name, kwh in parts), reverse=True)[:_MOST_CAUSES]
    least_kwh = _LEAST_SHARE_OF_RISE * rise.of_mean(days.total_kwh)
    listed = [f"{name} (about {words.kwh(kwh * _MONTH_DAYS)} a month)" for kwh, name in rises if kwh >= least_kwh]
    return f" The largest rises: {', '.join(listed)}." if listed else ""
