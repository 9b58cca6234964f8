"""Every rule has a name and a switch, and a finding says which raised or stopped it."""

import math
from pathlib import Path

import numpy as np
import pytest

from henka import Detector, detect
from henka_kernels.latent.relations import bits_saved
from henka_kernels.mechanisms import MECHANISMS, Adjustment, Trigger, switched_off
from tests.detector.mechanism_cases import CASE_OF, changed, noise
from tests.series import steps

DOCS = Path(__file__).parents[2] / "docs"


def each_of(mechanisms):
    return pytest.mark.parametrize("mechanism", mechanisms, ids=lambda each: each.name.lower())


def run(case, *off):
    """Feed a case in parts. Return all that users saw, and the triggers and vetoes named."""
    detector, seen, named = Detector(**case.settings), [], set()
    with switched_off(*case.without, *off):
        for part in np.array_split(np.arange(len(case.values)), 12):
            events = detector.update(
                case.values[part], None if case.times is None else case.times[part]
            )
            seen.append(
                (events, detector.evidence_bits, detector.period, model := detector.model())
            )
            named |= {finding.trigger for finding in model.findings} | set(model.vetoes)
    return seen, named


@each_of([each for each in MECHANISMS if not isinstance(each, Adjustment)])
def test_a_trigger_or_a_veto_shows_in_the_model_unless_it_is_switched_off(mechanism):
    case, name = CASE_OF[mechanism], mechanism.name.lower()
    assert name in run(case)[1]
    assert name not in run(case, mechanism)[1]
    assert f"`{name}`" in (DOCS / "alarms.md").read_text()


@each_of(Adjustment)
def test_switching_an_adjustment_off_changes_the_evidence(mechanism):
    case = CASE_OF[mechanism]
    assert run(case)[0] == run(case)[0] != run(case, mechanism)[0]


def test_there_are_at_most_35_and_the_docs_say_what_each_buys():
    table = (DOCS / "benchmarks.md").read_text()
    assert len(MECHANISMS) <= 35
    assert [each for each in MECHANISMS if f"| `{each.name.lower()}`" not in table] == []


def test_mechanisms_have_distinct_numbers_and_names():
    assert (
        len(set(map(int, MECHANISMS))) == len({each.name for each in MECHANISMS}) == len(MECHANISMS)
    )


def test_the_model_tells_what_became_of_each_finding():
    detector = Detector(min_change=5)
    (alarm,) = detector.update(changed(steps(0, 3, 20, length=500), np.s_[450:454], by=30)[:1020])
    model = detector.model()
    assert [(each.onset_index, each.trigger, each.vetoed_by) for each in model.findings] == [
        (450, "regime_odds", "too_few_points"),
        (500, "regime_odds", "min_change"),
        (1000, "regime_odds", None),
    ]
    assert model.vetoes == {"min_change": 1, "too_few_points": 1}
    assert model.findings[-1].index == alarm.detected_index
    assert model.findings[-1].evidence_bits == pytest.approx(alarm.evidence_bits, abs=0.01)


def test_a_change_that_is_raised_late_is_logged_again_at_its_alarm():
    detector = Detector(min_change=8)
    first, *_ = detector.update(steps(100, length=2500) + 0.02 * (np.arange(2500) - 1000).clip(0))
    held, raised = detector.model().findings[-2:]
    assert (held.vetoed_by, raised.vetoed_by) == ("min_change", None)
    assert held.index < raised.index == first.detected_index
    assert detector.segment_start_index == pytest.approx(1000, abs=25)


@pytest.mark.parametrize("setting", [{"min_change": 10}, {"direction": "up"}])
def test_a_change_that_is_left_out_does_not_move_the_segments_start(setting):
    detector, starts = Detector(**setting), []
    for part in np.split(steps(100, 95, 150, 145)[:1040], 4):
        detector.update(part)
        starts.append(Detector.from_bytes(detector.to_bytes()).segment_start_index)
    assert starts == [0, 0, 600, 600]


@each_of([Trigger.BROKEN_RELATION, Trigger.SEASON_RETURN])
def test_evidence_is_what_the_change_saves_whatever_the_threshold(mechanism):
    case, bits = CASE_OF[mechanism], []
    for every in (50_000, 100_000):
        detector = Detector(false_alarm_every=every, **case.settings)
        alarms = {e.detected_index: e for e in detector.update(case.values, case.times)}
        (found,) = (f for f in detector.model().findings if f.trigger == mechanism.name.lower())
        bits.append(alarms[found.index].evidence_bits)
    assert bits[0] == pytest.approx(bits[1], rel=1e-3)
    assert bits[0] > math.log2(100_000) + 1


def test_a_larger_departure_saves_more():
    alarms = (detect(changed(noise(360, 18), np.s_[330:, 2], by=by)).alarms for by in (15, 60, 240))
    small, medium, large = (first.evidence_bits for first, *_ in alarms)
    assert small < medium < large


def test_a_broken_relation_saves_the_difference_of_two_sequential_codes():
    def bits(flags):
        chances = [(flags[:i].count(flag) + 0.5) / (i + 1) for i, flag in enumerate(flags)]
        return -np.log2(chances).sum()

    kept, broken = [0] * 300, [1] * 8
    assert bits_saved(300, 8) == pytest.approx(bits(kept + broken) - bits(kept) - bits(broken))
