"""SPSS, Stata and SAS keep dates and durations as numbers with a display format. They are read as ISO text."""

import re
from collections.abc import Callable
from datetime import datetime, timedelta
from functools import partial

from svyblend.readers.cells import cell_text

_SPSS, _SAS_AND_STATA = datetime(1582, 10, 14), datetime(1960, 1, 1)
_SECOND, _DAY = timedelta(seconds=1), timedelta(days=1)

# A format's pattern, its unit, and the moment that it counts from; a duration has none.
_SPSS_FORMATS = (
    (r"([AEJS]?DATE|DATETIME|YMDHMS|QYR|MOYR|WKYR)[\d.]*$", _SECOND, _SPSS),
    (r"[DM]?TIME[\d.]*$", _SECOND, None),
)
_STATA_FORMATS = (
    (r"%-?t[cC][Hh][Hh]:", _SECOND / 1000, None),
    (r"%-?t[cC]", _SECOND / 1000, _SAS_AND_STATA),
    (r"%-?t?d", _DAY, _SAS_AND_STATA),
)
_SAS_FORMATS = (
    (r"(DATETIME|DATEAMPM|MDYAMPM|DTDATE|(E|B|IS)8601D[TN])[\d.]*$", _SECOND, _SAS_AND_STATA),
    (r"(DATE|WEEKDAT[EX]|(MMDDYY|DDMMYY|YYMMDD)[BCDNPS]?|(E|B|IS)8601DA)[\d.]*$", _DAY, _SAS_AND_STATA),
    (r"(TIME|HHMM|TOD|TIMEAMPM|(E|B|IS)8601TM)[\d.]*$", _SECOND, None),
)
_FORMATS = {"SPSS": _SPSS_FORMATS, "Stata": _STATA_FORMATS, "SAS": _SAS_FORMATS}


def date_speller(program: str, display_format: str | None) -> Callable[[float], str] | None:
    """What spells a number of this format as a date or a duration, if it is one."""
    for pattern, unit, origin in _FORMATS[program]:
        if re.match(pattern, display_format or ""):
            return partial(_spelt, unit=unit, origin=origin)
    return None


def _spelt(number: float, unit: timedelta, origin: datetime | None) -> str:
    try:
        return cell_text(origin + number * unit if origin else number * unit)
    except OverflowError:  # A code such as 99999999 is no date, and stays as it is.
        return cell_text(number)
