"""Finding a request among the rows that a stream holds, when it has times and no index."""

from collections.abc import Sequence

from henka.schema.observations import Rows


def as_bytes(rows: Rows) -> Rows:
    """Rows that compare as bytes, so that a missing value equals a missing value."""
    return rows.view(f"V{rows.itemsize}")


def find_repeat(rows: Rows, held: Rows) -> tuple[int, int]:
    """Where in `held` the leading rows repeat it, and how many do."""
    skipped = int(held["time"].searchsorted(rows["time"][0]))
    at, length = repeat_of(as_bytes(rows).tolist(), as_bytes(held[skipped:]).tolist())
    return skipped + at, length


def repeat_of(pattern: Sequence[object], text: Sequence[object]) -> tuple[int, int]:
    """The place and length of the whole pattern in the text, or else of its prefix at the end.

    A retry cannot match in any other way. Times may be equal, so a run can start at many places,
    and Knuth-Morris-Pratt keeps the search linear.
    """
    joined = [*pattern, None, *text]
    borders = [0] * len(joined)
    for i in range(1, len(joined)):
        length = borders[i - 1]
        while length and joined[i] != joined[length]:
            length = borders[length - 1]
        borders[i] = length + (joined[i] == joined[length])
    matched = borders[len(pattern) :]
    end = max((i for i, n in enumerate(matched) if n == len(pattern)), default=len(text))
    return end - matched[end], matched[end]
