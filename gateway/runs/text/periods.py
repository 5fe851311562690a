"""Days and stretches of days, as people name them."""

import calendar
import re
from collections.abc import Callable
from datetime import date, timedelta

from django.utils import timezone

Period = tuple[date, date]
Reader = Callable[..., Period]

NAMES = "january february march april may june july august september october november december"
MONTH_NUMBERS = {
    **{name: number for number, name in enumerate(NAMES.split(), 1)},
    **{name[:3]: number for number, name in enumerate(NAMES.split(), 1)},
    **{name: number for number, name in enumerate([*"一二三四五六七八九十", "十一", "十二"], 1)},
}
_NAME = "|".join(name for name in MONTH_NUMBERS if name.isascii())
_DAY = r"(\d{4})\s*[-/年]\s*(\d\d?)\s*[-/月]\s*(\d\d?)\s*[日号]?"


def _month(year: int, month: int) -> Period:
    return date(year, month, 1), date(year, month, calendar.monthrange(year, month)[1])


def _named_month(today: date, year: str | None, name: str) -> Period:
    """With no year, the latest such month that has begun."""
    month = MONTH_NUMBERS.get(name.lower()) or int(name)
    return _month(int(year) if year else today.year - (month > today.month), month)


def _month_back(today: date, count: int) -> Period:
    year, month = divmod(today.year * 12 + today.month - 1 - count, 12)
    return _month(year, month + 1)


def _week_back(today: date, count: int) -> Period:
    start = today - timedelta(today.weekday() + 7 * count)
    return start, start + timedelta(6)


def _days(today: date, *numbers: str) -> Period:
    return date(*map(int, numbers[:3])), date(*map(int, numbers[-3:]))


_MONTHS: dict[str, Reader] = {
    r"this month|本月|这个?月": lambda today: (today.replace(day=1), today),
    r"last month|上个?月": lambda today: _month_back(today, 1),
    r"(?:the\s+)?month before last|上上个?月": lambda today: _month_back(today, 2),
    r"([今去])年\s*(\d\d?|十[一二]?|[一二三四五六七八九])\s*月份?": (
        lambda today, which, name: _named_month(today, str(today.year - (which == "去")), name)
    ),
    r"(\d{4})-(\d\d)": _named_month,
    rf"({_NAME})(?:\s+(\d{{4}}))?": lambda today, name, year: _named_month(today, year, name),
    r"(?:(\d{4})\s*年\s*)?(\d\d?|十[一二]?|[一二三四五六七八九])\s*月份?": _named_month,
}
_PERIODS: dict[str, Reader] = {
    **_MONTHS,
    r"today|今天|今日": lambda today: (today, today),
    r"yesterday|昨天|昨日": lambda today: (today - timedelta(1), today - timedelta(1)),
    r"(?:the\s+)?day before yesterday|前天": lambda today: (today - timedelta(2),) * 2,
    r"this week|[本这]周|这个?星期": lambda today: (today - timedelta(today.weekday()), today),
    r"last week|上(?:周|个?星期)": lambda today: _week_back(today, 1),
    r"(?:the\s+)?week before last|上上(?:周|个?星期)": lambda today: _week_back(today, 2),
    r"past week|(?:最近|过去|近)一周": lambda today: (today - timedelta(6), today),
    r"(?:(?:the\s+)?(?:last|past)|最近|过去|近)\s*([1-9]\d{0,2})\s*(?:days?|天)": (
        lambda today, count: (today - timedelta(int(count) - 1), today)
    ),
    rf"(?:on\s+)?{_DAY}": _days,
    rf"(?:from|between|从)?\s*{_DAY}\s*(?:to|and|through|到|至|~)\s*{_DAY}": _days,
}
MONTH, PERIOD = "|".join(_MONTHS), "|".join(_PERIODS)
_UNIT = "(?:hour|day|night|week|weekend|month|quarter|year)s?"
# Ways to name a time, most of which `period_of` cannot read.
OTHER_TIME = (
    rf"(?:this|last|past|previous|next)\s+(?:\w+\s+)?{_UNIT}|{_UNIT}\s+ago|today|yesterday"
    r"|(?:older|newer)\s+than|since|(?:mon|tues|wednes|thurs|fri|satur|sun)day|recently"
    r"|(?:in|for|from|before|after)\s+20\d\d(?!\d)"
    r"|[今去前]年|20\d\d\s*年|[今昨前]天|以来|最近|[上本这]个?(?:月|周|星期|季度)"
    r"|(?:周|星期)[一二三四五六日]|(?:过去|近)\s*[\d一两二三四五六七八九十半几]+\s*个?(?:小时|[天周月年])"
)


def period_of(text: str) -> Period:
    """Its first and last day. Raises `ValueError` for a date that no calendar has."""
    for pattern, read in _PERIODS.items():
        if found := re.fullmatch(pattern, text, re.IGNORECASE):
            return read(timezone.localdate(), *found.groups())
    raise ValueError(text)
