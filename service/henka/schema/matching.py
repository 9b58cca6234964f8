"""Locates a request's rows among a stream's stored rows, when it has times but no start index."""

from collections.abc import Sequence

from henka.schema.observations import Rows


def as_bytes(rows: Rows) -> Rows:
    """View each row as raw bytes, so that missing values (NaN) compare as equal."""
    return rows.view(f"V{rows.itemsize}")


def find_repeat(rows: Rows, held: Rows) -> tuple[int, int]:
    """Find the leading rows in `held`. Return their position there, and how many of them match."""
    skipped = int(held["time"].searchsorted(rows["time"][0]))
    at, length = find_match(as_bytes(rows).tolist(), as_bytes(held[skipped:]).tolist())
    return skipped + at, length


def find_match(pattern: Sequence[object], text: Sequence[object]) -> tuple[int, int]:
    """Return the position and length of the last occurrence of the whole pattern in the text.

    If there is none, return those of the pattern's longest prefix that ends the text. A retried
    request cannot match in any other way. Rows may have equal times, so a match could start at many
    positions; the Knuth-Morris-Pratt algorithm keeps the search linear.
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
