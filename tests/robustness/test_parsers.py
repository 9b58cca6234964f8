"""No input makes a parser crash, or take time or memory out of proportion to its size."""

import json
import warnings
from contextlib import suppress
from random import Random

import pytest

from henka.files.reading import FileTooLongError, Hints
from henka.files.series import read_dataset
from henka.schema import selectors
from henka.tables.choices import TableError
from tests.robustness.caps import run_capped
from tests.robustness.mutations import FILES, SELECTORS, damaged, options, stretched

N = 100_000
COSTLY_FILES = {
    "spaces in a number": ("1" + " " * N + "x\n2\n3", {}),
    "spaces after a comment": ("//" + " " * N + "x", {}),
    "spaces between columns": ("a b\n1" + " " * N + "2.5\n3 4.5", {}),
    "decimals in a title": ("." + "1" * N + "!\n1\n2", {}),
    "digits before a letter": ("date,v\n" + "4" * N + "x,1\n45001,2\n", {}),
    "accents": ("v\n1\n1" + "\u0301\u0316" * (N // 2), {}),
    "a long time of day": ("d,v\n01.01.2020,1\n02.01.2020 1" + " +1 (" * (N // 5) + ",2", {}),
    "a name of two lines": (f'date,"{"time" * (N // 4)}\nx",v\n2020-01-01,1:00,1\n', {}),
    "nested keys": ("\n".join(json.dumps({"value": {f"k{i}": 1}}) for i in range(6000)), {}),
    "a long outer key": (json.dumps({"k" * 10 * N: dict.fromkeys(range(499), 1)}), {}),
    "sparse records": (json.dumps(dict.fromkeys(range(499), 1)) + "\n{}" * N, {}),
    "deep records": ('{"a":' * 900 + "1" + "}" * 900, {}),
    "a wide header": (",".join(f"c{i}" for i in range(1000)) + "\n1" * N, {}),
    "empty rows": (("1," * 4000 + "1\n") * 2 + "\n" * N + "1," * 4000 + "1", {"keep_empty": True}),
    "many axes": ("t," * 4999 + "t\n" + "x," * 4999 + "1", {}),
    "a slow codec": ("a" * N + "-" + "ba" * 5 * N, {"encoding": "punycode"}),
}


def read(text, **given):
    """Anything but a refusal or a result that can be served is a fault."""
    with warnings.catch_warnings(action="error", category=RuntimeWarning):
        try:
            found = read_dataset(text.encode(), Hints(**given))
            texts = [*found.series[0].columns, *found.notes, *(e.name for e in found.series)]
        except TableError as error:
            texts = [str(error)]
    "".join(texts).encode()


def read_costly_files():
    for name, (text, given) in COSTLY_FILES.items():
        print(name, flush=True)
        read(text, **given)


def read_stretched_files():
    for seed in range(120):
        print(seed, flush=True)
        random = Random(seed)
        read(stretched(random, damaged(random, random.choice(FILES)), 40_000), **options(random))


def match_costly_selectors():
    labels = {"code": "a" * 2000, "c": "x" * 2000, "__name__": "http_" * 400}
    for seed in range(1500):
        random = Random(seed)
        text = damaged(random, random.choice(SELECTORS))
        with suppress(ValueError):
            text = selectors.checked_for_cost(stretched(random, text, 480) if seed % 2 else text)
            selectors.matches_stream(text, "a" * 200, labels)
    assert not selectors.matches(SELECTORS[0], labels | {"job": "api"})


@pytest.mark.parametrize("work", [read_costly_files, read_stretched_files, match_costly_selectors])
def test_time_and_memory_stay_in_proportion(work):
    run_capped(work, more_mib=200, seconds=40)


def test_a_damaged_file_is_read_or_refused():
    for seed in range(4000):
        random = Random(seed)
        read(damaged(random, random.choice(FILES)), **options(random))


@pytest.mark.parametrize(
    "text",
    [
        "1\n" * 11,
        "1," * 41 + "1",
        "1 " * 42 + "\n" + "1 " * 42,
        "1,2,3\n" * 7,
        "[1" + ",1" * 10 + "]",
    ],
)
def test_a_file_beyond_the_limits_is_refused_however_it_is_laid_out(text):
    with pytest.raises(FileTooLongError, match="over 10 lines or 20 values"):
        read_dataset(text.encode(), Hints(max_lines=10, max_values=20))


@pytest.mark.parametrize(
    ("selector", "cause"),
    [('a=~"(?=x)"', "faulty regular expression for a"), (r'a=~"\\pL{9}"', "too large")],
)
def test_an_expression_that_re2_cannot_run_cheaply_is_refused(selector, cause):
    with pytest.raises(ValueError, match=cause):
        selectors.checked_for_cost(selector)
