"""F1 and covering, as in van den Burg and Williams (2020), arXiv:2003.06222.

A change point is the 0-based index of the first point of a new segment.
"""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

Annotations = Mapping[str, Sequence[int]]


def f1(annotations: Annotations, changes: Iterable[int], margin: int) -> float:
    """Precision is against all annotators pooled, and recall is averaged over them."""
    predicted = _starts(changes)
    each = [_starts(marks) for marks in annotations.values()]
    pooled = _starts(index for marks in each for index in marks)
    precision = _hits(pooled, predicted, margin) / len(predicted)
    recall = sum(_hits(marks, predicted, margin) / len(marks) for marks in each) / len(each)
    return 2 * precision * recall / (precision + recall)


def covering(annotations: Annotations, changes: Iterable[int], n: int) -> float:
    """Length-weighted best Jaccard overlap of each labelled segment, averaged over annotators."""
    found = np.array([*_starts(changes), n])
    total = 0.0
    for marks in annotations.values():
        true = np.array([*_starts(marks), n])
        lengths = np.diff(true)
        shared = np.minimum.outer(true[1:], found[1:]) - np.maximum.outer(true[:-1], found[:-1])
        shared = shared.clip(min=0)
        jaccard = shared / (np.add.outer(lengths, np.diff(found)) - shared)
        total += float(lengths @ jaccard.max(axis=1)) / n
    return total / len(annotations)


def _starts(changes: Iterable[int]) -> list[int]:
    return sorted({0, *changes})


def _hits(labelled: Sequence[int], predicted: Sequence[int], margin: int) -> int:
    """Labels, from left to right, each claim their nearest free prediction within the margin."""
    free = list(predicted)
    for label in labelled:
        nearest = min(free, key=lambda index: abs(index - label), default=None)
        if nearest is not None and abs(nearest - label) <= margin:
            free.remove(nearest)
    return len(predicted) - len(free)
