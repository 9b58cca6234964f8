"""Seeded inputs for the parsers: valid ones, damaged or with one part repeated many times."""

from random import Random

FILES = [
    "value\n1.5\n2\n\n-3e2\n",
    "1 2.5\n3 4\n5 6\n",
    "1 234\n2 345,5\n",
    'Title\n# note\ntime;"a b";c\n(s);ms;%\n'
    "31.01.2026 10:00;1.234,5;45%\n01.02.2026 10:00;(7,5);3%\n",
    "date,time,host,v\n1/31/2026,1:00 PM,a,100 ms\n2/1/2026,2:00 PM,a,7 ms\nTotal,,,107\n",
    "timestamp\tv\n2026-03-01T12:00:00.5+01:00\t$3\n2026-03-01 13:00 GMT+2 (CEST)\tNA\n",
    "year,month,v\n2020,1,5\n2020,2,6\n",
    "year|v\n2020.5|5\n2021.5|6\n",
    ",0,1\n0,1,2\n1,3,4\n",
    "ts,v\n1772366400000,1\n1772366460000,2\n",
    "date,v\n45000,1\n45001,2\n",
    "day,v\n20260131T120000Z,1\n20260201,2\n",
    "sep=,\nwhen,v\nMon, 31 Jan 2026,1\n",
    '```csv\nquarter,v\n2026Q1,1\n"Jan 31, 2026 @ 10:00",2\n```\n',
    '// note\n{"time": "2026-01-01", "value": {"a": 1, "b": null}}\n'
    '{"time": "2026-01-02", "c": [1]}\n',
    "[[1, 2], [3, 4]]",
    '[{"t": 1, "v": 2.5},\n {"t": 2, "v": NaN}]',
]
SELECTORS = ['http_*{job="api", code=~"5..|(a+)+b"}', "team!='w\\'eb'", ' a.b { c !~ "[x-z]*" , } ']
OPTIONS = {
    "encoding": ["utf-16", "utf-7", "cp1252", "\0", "punycode", "rot13", "hex", "undefined", " "],
    "decimal": [".", ","],
    "dates": ["day-first", "year-first", "serial", "%Y %j", "%", "%d%d", "%z", "%Y\0", "(%s", "x"],
    "timezone": [
        "Europe/Berlin",
        "Europe",
        "+02:00",
        "+99:00",
        "..",
        "/",
        "\0",
        "UTC+",
        "tzlocal()",
    ],
    "untimed": [True],
    "keep_empty": [True],
    "columns": [["v"], ["1", "2"]],
}
_PARTS = [
    *" \t\r\n,;|.-+:\"'#()[]{}\\*09eTZ\0\u0301\u0663\u00b2\ufdfa",
    "\\ud800",
    "inf",
    "1e400",
    "9" * 20,
]


def damaged(random: Random, text: str) -> str:
    for _ in range(random.randint(0, 3)):
        start = random.randrange(len(text) + 1)
        stop = start + random.choice([0, 0, 1, 1, 2, 9])
        other = random.choice(FILES)
        new = random.choice(["", random.choice(_PARTS), other[random.randrange(len(other)) :][:12]])
        text = text[:start] + new + text[stop:]
    return text


def stretched(random: Random, text: str, length: int) -> str:
    """Repeat some part, or two, and perhaps end the run with what makes a pattern backtrack."""
    for _ in range(random.randint(1, 2)):
        start = random.randrange(len(text) + 1) % 200
        part = random.choice([text[start : start + random.randint(1, 6)] or " ", *_PARTS[:9:2]])
        run = part * (length // len(part)) + random.choice(["", "x", "!", "\n"])
        text = text[:start] + run + text[start:]
    return text


def options(random: Random) -> dict:
    names = random.sample(list(OPTIONS), random.choice([0, 0, 1, 1, 2]))
    return {name: random.choice(OPTIONS[name]) for name in names}
