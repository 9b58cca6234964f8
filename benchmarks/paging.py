"""Measure how well each detector's pages match labelled incidents, as `paging_score` judges them.

Henka pages when an alarm first becomes notable, and a peer at every alarm. A peer reads each of
several columns alone, and its pages within 30 rows of the last one count as that one.
"""

from collections.abc import Iterable

import henka
from benchmarks.datasets import HALVES, Series
from benchmarks.detectors import PEERS, Z_SCORE, in_each_column, thinned, z_score_rule
from benchmarks.paging_score import Page, Tally
from benchmarks.parallel import in_parallel
from benchmarks.report import print_table
from henka.schema.alarms import NOTABLE, first_reaches

SAME_PAGE = 30
RIVALS = {Z_SCORE: z_score_rule, **PEERS}


def evaluate(name: str, series: list[Series]) -> None:
    ours, *theirs = zip(*in_parallel(_all_pages, series), strict=True)
    tallies = {"Henka": tally(series, ours)}
    tallies |= {half: tally(series[at], ours[at]) for half, at in HALVES.items() if series[at]}
    tallies |= {rival: tally(series, pages) for rival, pages in zip(RIVALS, theirs, strict=True)}
    print_table(
        f"{name}: pages on {len(series)} series",
        ["Detector", "F1", "Unlabelled a stream-week", "Long windows caught"],
        [
            [
                detector,
                f"{each.f1:.2f}",
                f"{each.unlabelled_per_week:.2f}",
                f"{each.long_caught} of {each.long_windows}",
            ]
            for detector, each in tallies.items()
        ],
    )


def henka_pages(series: Series) -> list[Page]:
    events = henka.Detector().update(series.values, series.times)
    return [(e.onset_index, e.revised_index) for e in events if first_reaches(e, NOTABLE)]


def tally(series: list[Series], pages: Iterable[list[Page]]) -> Tally:
    """Pool the scores of these series, given the pages of each."""
    total = Tally()
    for each, its_pages in zip(series, pages, strict=True):
        if each.times is None:
            raise SystemExit(f"{each.folder}/{each.name}.csv needs a column `timestamp`")
        total.add(each.labels, its_pages, each.times, each.labelled_from)
    return total


def _all_pages(series: Series) -> list[list[Page]]:
    pages = [henka_pages(series)]
    for rival in RIVALS.values():
        onset_of = dict(in_each_column(rival, series.values))
        raised = thinned(onset_of, SAME_PAGE) if series.values.shape[1] > 1 else onset_of
        pages.append([(onset_of[row], row) for row in raised])
    return pages
