"""What a snapshot's state means, as the size of each of its fields after some fixed streams.

After raising the snapshot's `FORMAT`, record the new one:

    python -m tests.upgrades.state_profile
"""

import json
from dataclasses import fields, is_dataclass

import numpy as np

from benchmarks.latent_scenarios import generate
from benchmarks.traffic import traffic
from henka import Detector
from henka.detection import snapshot
from henka.detection.notes import Notes
from henka.formats.snapshots import FORMAT
from tests.series import steps
from tests.upgrades.write_fixtures import FIXTURES

RECORDED = FIXTURES / f"state-format-{FORMAT}.json"


def probes():
    """Between them, these streams leave something in nearly every field."""
    fast = traffic(0, 5, step=60).scaled(4.9, 1, 0.0)
    spiky = steps(0, 4, length=700)
    spiky[900:903], spiky[1000:1010] = 30, np.nan
    channels = generate("dim_1_to_2", 0, 6, 500).values
    channels = np.column_stack([channels, channels[:, 0] + channels[:, 1], np.ones(1000)])
    return {
        "plain": (spiky, None),
        "seasonal": (fast.values, fast.times),
        "several": (channels, None),
    }


def profile():
    sizes = {}
    for name, (values, times) in probes().items():
        detector = Detector()
        detector.update(values, times)
        pipeline = snapshot.load(detector.to_bytes())
        saved = {"schedule": pipeline.schedule, "engine": pipeline.engine}
        _add_sizes(sizes, name, saved | {"notes": Notes.of(pipeline).model_dump()})
    return {"fingerprint": snapshot.fingerprint().hex(), "sizes": sizes}


def _add_sizes(sizes, path, value):
    """Sum the finite absolute values of each field, over all the elements of any list above it."""
    if isinstance(value, list | tuple):
        for element in value:
            _add_sizes(sizes, path, element)
    elif (parts := _parts(value)) is not None:
        for name, part in parts.items():
            _add_sizes(sizes, f"{path}.{name.lstrip('_')}", part)
    elif (numbers := np.asarray(value)).dtype.kind in "biuf":
        numbers = np.abs(numbers.astype(float))
        sizes[path] = float(f"{sizes.get(path, 0) + numbers[np.isfinite(numbers)].sum():.7g}")
    else:
        sizes.setdefault(path, 0.0)


def _parts(value):
    if isinstance(value, dict):
        return value
    if isinstance(value, np.void):
        return {name: value[name] for name in value.dtype.names}
    if is_dataclass(value):
        return {each.name: getattr(value, each.name) for each in fields(value)}
    if type(value).__module__.startswith("henka") and not isinstance(value, int):
        return {
            name: getattr(value, name) for name in getattr(value, "__slots__", None) or vars(value)
        }
    return None


if __name__ == "__main__":
    if RECORDED.exists():
        raise SystemExit(
            f"Format {FORMAT} is recorded. Raise FORMAT in henka/formats/snapshots.py."
        )
    for older in FIXTURES.glob("state-format-*.json"):
        older.unlink()
    RECORDED.write_text(json.dumps(profile(), indent=0) + "\n")
