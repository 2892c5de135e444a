"""The household's wall clock and calendar, with their days of 23 and 25 hours."""

from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from typing import Literal
from zoneinfo import ZoneInfo

import numpy as np

from wattsplit.core.arrays import Times
from wattsplit.core.span import DAY_MS, HOUR_MS, QUARTER_MS, Span

Step = Literal["quarter_hour", "hour", "day", "week", "month", "year"]
KNOWN_TIME = Span(0, 7_258_118_400_000)  # from 1970 until 2200


@dataclass(frozen=True)
class Clock:
    timezone: str

    def moment(self, t_ms: float) -> datetime:
        return datetime.fromtimestamp(t_ms / 1000, ZoneInfo(self.timezone))

    def to_ms(self, when: date | datetime) -> int:
        """A date means its midnight, and a time without an offset is local."""
        moment = when if isinstance(when, datetime) else datetime.combine(when, time())
        return round((moment if moment.tzinfo else moment.replace(tzinfo=ZoneInfo(self.timezone))).timestamp() * 1000)

    def wall_ms(self, t_ms: Times) -> Times:
        """What the wall clock shows at each time, counted as if it were UTC."""
        days, day_of = np.unique(t_ms // DAY_MS, return_inverse=True)
        first_ms, last_ms = (self._offsets_ms(days * DAY_MS + shift_ms) for shift_ms in (0, DAY_MS))
        offset_ms = first_ms[day_of]
        changing = (first_ms != last_ms)[day_of]
        offset_ms[changing] = self._offsets_ms(t_ms[changing])
        return t_ms + offset_ms

    def edges(self, span: Span, step: Step) -> Times:
        """The span's ends, and between them every time at which a step begins."""
        if step in ("quarter_hour", "hour"):
            starts_ms = np.arange(*span.rounded_out(QUARTER_MS), QUARTER_MS)
            if step == "hour":
                starts_ms = starts_ms[self.wall_ms(starts_ms) % HOUR_MS == 0]
        else:
            day, last, days = self.moment(span.start_ms).date(), self.moment(span.end_ms).date(), []
            while (day := next_day_of(day, step)) <= last:
                days.append(self.to_ms(day))
            starts_ms = np.array(days, np.int64)
        inner_ms = starts_ms[(starts_ms > span.start_ms) & (starts_ms < span.end_ms)]
        return np.unique(np.concatenate([[span.start_ms, span.end_ms], inner_ms]))

    def _offsets_ms(self, t_ms: Times) -> Times:
        offsets = (self.moment(each).utcoffset() or timedelta() for each in t_ms.tolist())
        return np.array([offset.total_seconds() * 1000 for offset in offsets], np.int64)


def first_day_of(day: date, step: Step) -> date:
    """The first day of the week, month or year that holds this day. Weeks start on Monday."""
    if step == "week":
        return day - timedelta(days=day.weekday())
    if step == "month":
        return day.replace(day=1)
    return day.replace(month=1, day=1) if step == "year" else day


def next_day_of(day: date, step: Step) -> date:
    """The first day of the following day, week, month or year."""
    longest_days = {"week": 7, "month": 31, "year": 366}.get(step, 1)
    return first_day_of(first_day_of(day, step) + timedelta(days=longest_days), step)
