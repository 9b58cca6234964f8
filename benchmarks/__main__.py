import argparse
from pathlib import Path

from benchmarks import (
    attribution,
    datasets,
    guidance,
    incidents,
    labelled,
    latent,
    outages,
    ramps,
    seasons,
    speed,
    staggered,
    synthetic,
)
from benchmarks.ablations import table as ablations
from benchmarks.field import obvious, scores
from henka_kernels.mechanisms import switched_off

SEEDS = 20
PARTS = (
    "quiet",
    "long",
    "changes",
    "ramps",
    "order",
    "guidance",
    "traffic",
    "outages",
    "field",
    "data",
    "incidents",
    "ablations",
    "speed",
    "latent-quiet",
    "latent",
    "attribution",
    "staggered",
    "latent-speed",
)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description="Henka beside its peers.")
    parser.add_argument(
        "--data",
        type=Path,
        help="a folder of CSV files with labels.json or windows.json, or a folder of such folders",
    )
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="the parts to run")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument(
        "--seeds",
        type=int,
        default=SEEDS,
        help="changes use five or ten times as many; the ablations' samples grow in proportion",
    )
    parser.add_argument(
        "--without",
        nargs="+",
        choices=ablations.BY_NAME,
        default=[],
        metavar="MECHANISM",
        help="switch these off; the part ablations takes them, or else all, one at a time. "
        "Any of: %(choices)s",
    )
    arguments = parser.parse_args()

    folders = datasets.folders(arguments.data.resolve()) if arguments.data else []
    if arguments.data and not folders:
        parser.error(f"there is no labels.json or windows.json in {arguments.data} or below it")

    first, count = arguments.first_seed, arguments.seeds
    runs = {
        "quiet": lambda: synthetic.false_alarms(range(first, first + count)),
        "long": lambda: synthetic.long_runs(first),
        "changes": lambda: synthetic.changes(range(first, first + 10 * count)),
        "ramps": lambda: ramps.evaluate(range(first, first + count)),
        "order": lambda: synthetic.order_recovery(range(first, first + count)),
        "guidance": lambda: guidance.evaluate(range(first, first + 10 * count)),
        "traffic": lambda: seasons.evaluate(range(first, first + 4 * count)),
        "outages": lambda: outages.evaluate(folders, range(first, first + count)),
        "field": lambda: _field(first),
        "data": lambda: labelled.evaluate(folders),
        "incidents": lambda: incidents.evaluate(arguments.data, first),
        "ablations": lambda: ablations.evaluate(first, folders, arguments.without, count / SEEDS),
        "speed": lambda: speed.speed(folders),
        "latent-quiet": lambda: latent.false_alarms(first),
        "latent": lambda: latent.changes(range(first, first + 5 * count)),
        "attribution": lambda: attribution.evaluate(arguments.data, range(first, first + count)),
        "staggered": lambda: staggered.evaluate(range(first, first + count)),
        "latent-speed": latent.speed,
    }
    for part in arguments.only:
        without = [] if part == "ablations" else arguments.without
        with switched_off(*(ablations.BY_NAME[name] for name in without)):
            runs[part]()


def _field(first_seed: int) -> None:
    scores.evaluate(first_seed)
    obvious.evaluate(range(first_seed, first_seed + scores.SEEDS))


if __name__ == "__main__":  # worker processes may import this module too
    main()
