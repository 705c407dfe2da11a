"""Ticks at round numbers, powers of ten and calendar dates."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from effect_widgets.data.features.encoding import MICROSECONDS_PER_DAY, FeatureEncoding, format_number
from effect_widgets.plotting.scene.scene import Ticks


class _DateStep(NamedTuple):
    """An interval between date ticks."""

    frequency: str
    """A pandas offset alias."""
    microseconds: float
    label_format: str


_DATE_STEPS = (
    *(_DateStep(f"{count}s", count * 1e6, "%H:%M:%S") for count in (1, 5, 15)),
    *(_DateStep(f"{count}min", count * 60e6, "%H:%M") for count in (1, 5, 15, 30)),
    *(_DateStep(f"{count}h", count * 3600e6, "%d %b %H:%M") for count in (1, 3, 6, 12)),
    *(_DateStep(f"{count}D", count * MICROSECONDS_PER_DAY, "%Y-%m-%d") for count in (1, 2, 7, 14)),
    *(_DateStep(f"{count}MS", count * 30.4 * MICROSECONDS_PER_DAY, "%b %Y") for count in (1, 2, 3, 6)),
    *(_DateStep(f"{count}YS", count * 365 * MICROSECONDS_PER_DAY, "%Y") for count in (1, 2, 5, 10, 20, 50, 100, 500)),
)
_SUFFIXES_BY_UNIT = {1e12: "T", 1e9: "B", 1e6: "M", 1e3: "k"}
_MIN_ABBREVIATED_MAGNITUDE = 1e5
STEP_TOLERANCE = 1e-9
"""The rounding error, in steps, within which a limit counts as a multiple of the step."""


def round_up_step(min_step: float) -> float:
    """Return the smallest number of the form 1, 2 or 5 times a power of ten that is about ``min_step`` or more."""
    power = 10.0 ** np.floor(np.log10(min_step))
    return next(power * multiple for multiple in (1, 2, 5, 10) if power * multiple >= min_step * 0.999)


def compute_numeric_ticks(low: float, high: float, max_tick_count: int, integers_only: bool = False) -> Ticks:
    """Return evenly spaced ticks at round numbers from ``low`` to ``high``."""
    min_step = (high - low) / max_tick_count
    if not min_step > 0:
        return ((low, format_number(low)),)
    step = round_up_step(min_step)
    if integers_only:
        step = max(step, 1.0)
    first_multiple = int(np.ceil(low / step - STEP_TOLERANCE))
    last_multiple = int(np.floor(high / step + STEP_TOLERANCE))
    unit, suffix = _select_unit(max(abs(low), abs(high)), step)
    ticks = []
    for multiple in range(first_multiple, last_multiple + 1):
        # Formatting removes the product's rounding error, and adding 0.0 turns -0.0 into 0.0.
        value = float(f"{multiple * step:.15g}") + 0.0
        label = format_number(value / unit, step / unit)
        ticks.append((value, label + suffix if value else label))
    return tuple(ticks)


def _select_unit(max_magnitude: float, step: float) -> tuple[float, str]:
    """Return the divisor and suffix that abbreviate the tick labels with at most two decimals, or ``(1, "")``."""
    for unit, suffix in _SUFFIXES_BY_UNIT.items():
        if max(_MIN_ABBREVIATED_MAGNITUDE, unit) <= max_magnitude < 1e3 * unit and step >= unit / 100:
            return unit, suffix
    return 1, ""


def compute_log_ticks(low: float, high: float, linear_threshold: float, multiples: tuple[int, ...]) -> Ticks:
    """Return ticks from ``low`` to ``high`` at ``multiples`` of the powers of ten, with either sign.

    If ``low`` is not positive, the smallest power is that of ``linear_threshold``.
    """
    min_exponent = int(np.floor(np.log10(low if low > 0 else linear_threshold)))
    max_exponent = int(np.log10(max(-low, high, linear_threshold)))
    values = [
        float(f"{sign * multiple}e{exponent}")
        for exponent in range(min_exponent, max_exponent + 1)
        for multiple in multiples
        for sign in (1, -1)
    ]
    return tuple((value, _abbreviate_number(value)) for value in values if low <= value <= high)


def _abbreviate_number(value: float) -> str:
    for unit, suffix in _SUFFIXES_BY_UNIT.items():
        if abs(value) >= unit:
            return format_number(value / unit) + suffix
    return format_number(value)


def compute_date_ticks(encoding: FeatureEncoding, low: float, high: float, max_tick_count: int) -> Ticks:
    """Return ticks at calendar boundaries between the encoded dates ``low`` and ``high``, or else at those two."""
    step = next((step for step in _DATE_STEPS if (high - low) / step.microseconds <= max_tick_count), _DATE_STEPS[-1])
    start, stop = encoding.decode_values(np.array([low, high])).tz_localize(None)
    start = start.floor(step.frequency if step.microseconds < MICROSECONDS_PER_DAY else "D")
    timestamps = pd.date_range(start, stop, freq=step.frequency, unit="us")
    timestamps = timestamps.tz_localize(encoding.time_zone, ambiguous="NaT", nonexistent="NaT").dropna()
    ticks = tuple(
        (float(encoded_value), timestamp.strftime(step.label_format))
        for encoded_value, timestamp in zip(timestamps.asi8, timestamps, strict=True)
        if low <= encoded_value <= high
    )
    if len(ticks) > 1:
        return ticks
    return tuple((limit, encoding.format_value(limit)) for limit in sorted({low, high}))
