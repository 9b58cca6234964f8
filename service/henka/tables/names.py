"""What a column's name suggests. A name is a hint: the column's values must bear it out."""

import re

_INDEX = r"#|n|no\.?|id|idx|index|row|row[ _(].*|step|sample|unnamed: 0"
_TIME = (
    r"t|ts|epoch|unix|day|week|month|quarter|years?|date|datetime|[@_]?time|@?timestamps?"
    r"|(date|time|timestamp|unix|epoch)[ _(].*|unix.*|.*_at|(?-i:.*[a-z]At)"
)
_SOURCES = "host|instance|server|node|pod|container|device|station|site"
_SUBJECTS = "sensor|series|metric|field|measurement|symbol|ticker|benchmark|test|service|endpoint"
_REVISIONS = "commit(_info)?|sha1?|hash|rev|revision|version|build|release|tag|run"
_PREFIX = r"(.{0,80}[ _.])?"


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.IGNORECASE)


INDEX = _pattern(_INDEX)
TIME = _pattern(_TIME)
AXIS = _pattern(f"{_INDEX}|{_TIME}|hour|commit|sha|revision")
CLOCK = _pattern(r"\d+|.{0,80}(time|hour|clock|zeit|heure|hora|ora|tid).{0,80}")
# Finer parts of the axis. They divide rows as a key would, but into no series.
CALENDAR = _pattern(
    r"(millis(econds?)?|ms|seconds?|minute|hour|(week)?day|dow|week|month|quarter|season|year|batch)"
    r"([ _].*)?"
)
ROW_NAMES = _pattern(rf"{_PREFIX}({_REVISIONS})([ _.]?(id|sha|hash|number))?")
NUMBERED_KEY = _pattern(rf"{_SOURCES}|(({_SOURCES}|{_SUBJECTS})[ _.]?)?id")
WORDED_KEY = _pattern(rf"{_PREFIX}({_SOURCES}|{_SUBJECTS})([ _.]?(name|id))?|(full)?name|id")
