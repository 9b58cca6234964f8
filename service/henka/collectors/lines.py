"""Decodes InfluxDB's line protocol. Each field that is a number or a truth value is a series."""

import re
import time
from collections.abc import Hashable, Iterator
from itertools import islice

from henka.schema.selectors import METRIC_LABEL
from henka.series.decoded import MAX_READ_LABELS, Decoded, Series, check_size

BUCKET_LABEL = "bucket"
ADVICE = "lower metric_batch_size"
NANOSECONDS = {"ns": 1, "n": 1, "us": 10**3, "u": 10**3, "ms": 10**6, "s": 10**9}
NANOSECONDS |= {"m": 60 * 10**9, "h": 3600 * 10**9}  # in the unit that each `precision` names

_TRUTHS = dict.fromkeys(b"t T true True TRUE".split(), 1.0)
_TRUTHS |= dict.fromkeys(b"f F false False FALSE".split(), 0.0)
_NAME = rb"(?:[^ ,=\\\n]++|\\[^\n])++"
_HEAD = rb"(?:[^ ,\\\n]++|\\[^\n])++(?:,%s=(?:[^ ,\\\n]++|\\[^\n])++)*+" % _NAME
_NUMBER = rb"[-+]?+(?:\d++\.?+\d*+|\.\d++)(?:[eE][-+]?+\d++)?+"
_TEXT = rb'"(?:[^"\\]++|\\.)*+"'
_FIELD = rb"%s=(?:%s[iu]?+|%s|%s)(?![^, \t\r\n])" % (_NAME, _NUMBER, _TEXT, b"|".join(_TRUTHS))
_POINT = rb"(%s) ++(%s(?:,%s)*+)(?: ++(-?\d{1,19}))?[ \t\r]*+(?![^\n])" % (_HEAD, _FIELD, _FIELD)
# A comment; a point, as its series, its fields and its time; a faulty line; or the end.
_LINE = re.compile(rb"\s*+(?:#[^\n]*+|%s|([^\n]++)|\Z)" % _POINT, re.DOTALL)
_FIELDS = re.compile(rb"(%s)=(?:%s|(%s)[iu]?|(\w+)),?" % (_NAME, _TEXT, _NUMBER), re.DOTALL)
_PARTS = re.compile(r"(?:[^,\\]++|\\.)++")
_TAG = re.compile(r"((?:[^=\\]++|\\.)++)=(.*)")
_ESCAPE = re.compile(r"\\([ ,=])|(\\.)")


def decode_lines(body: bytes, bucket: str, precision: str) -> Iterator[Decoded]:
    """Yield a body's samples. It is a job, so that a process of its own can run it."""
    keys: list[Hashable] = []
    times: list[int] = []
    values: list[float] = []
    faults: list[str] = []
    unit, now, key_bytes = NANOSECONDS[precision], time.time_ns() // 1000, 0
    for line in _LINE.finditer(body.removeprefix(b"\xef\xbb\xbf")):
        head, fields, stamp, faulty = line.groups()
        if head:
            before = len(keys)
            for name, number, truth in _FIELDS.findall(fields):
                if number or truth:
                    keys.append((bucket, head, name))
                    values.append(float(number) if number else _TRUTHS[truth])
            micros = min(max(int(stamp) * unit // 1000, -1), 2**62) if stamp else now
            times += [micros] * (len(keys) - before)
            key_bytes += len(head) * (len(keys) - before)
        elif faulty:
            text = faulty[:80].decode(errors="replace").rstrip()
            faults.append(f"unable to parse {text!r}: a line is name,tag=text field=1.5 [time]")
        check_size(ADVICE, len(keys) + len(faults), key_bytes)
    yield Decoded.of(keys, times, values, faults=faults)


def describe(key: tuple[str, bytes, bytes]) -> Series | None:
    """Name a series after its measurement and its field, and label it by its tags and bucket."""
    try:
        bucket, head, field = key[0], key[1].decode(), key[2].decode()
    except UnicodeDecodeError:
        return None
    measurement, *tags = (each[0] for each in islice(_PARTS.finditer(head), MAX_READ_LABELS + 2))
    pairs = [(_plain(tag[1]), _plain(tag[2])) for tag in filter(None, map(_TAG.match, tags))]
    own = {METRIC_LABEL: f"{_plain(measurement)}_{_plain(field)}", BUCKET_LABEL: bucket}
    return Series.of(pairs, fixed=own)


def _plain(text: str) -> str:
    return _ESCAPE.sub(r"\1\2", text) if "\\" in text else text
