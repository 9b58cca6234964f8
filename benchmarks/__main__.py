import argparse
from pathlib import Path

from benchmarks import ablations, labelled, latent, seasons, speed, synthetic
from henka_kernels.mechanisms import switched_off

PARTS = (
    "quiet",
    "long",
    "changes",
    "order",
    "traffic",
    "data",
    "ablations",
    "speed",
    "latent-quiet",
    "latent",
    "latent-speed",
)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description="Henka beside its peers.")
    parser.add_argument(
        "--data", type=Path, help="a folder with CSV files and labels.json, or several"
    )
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="the parts to run")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument(
        "--seeds", type=int, default=20, help="changes use five or ten times as many"
    )
    parser.add_argument(
        "--without",
        nargs="+",
        choices=ablations.BY_NAME,
        default=[],
        metavar="MECHANISM",
        help="switch these off; the part ablations takes them one at a time. Any of: %(choices)s",
    )
    arguments = parser.parse_args()

    first, count = arguments.first_seed, arguments.seeds
    runs = {
        "quiet": lambda: synthetic.false_alarms(range(first, first + count)),
        "long": lambda: synthetic.long_runs(first),
        "changes": lambda: synthetic.changes(range(first, first + 10 * count)),
        "order": lambda: synthetic.order_recovery(range(first, first + count)),
        "traffic": lambda: seasons.evaluate(range(first, first + 4 * count)),
        "data": lambda: labelled.evaluate(arguments.data) if arguments.data else None,
        "ablations": lambda: ablations.ablations(first, arguments.without or ablations.USUAL),
        "speed": speed.speed,
        "latent-quiet": lambda: latent.false_alarms(first),
        "latent": lambda: latent.changes(range(first, first + 5 * count)),
        "latent-speed": latent.speed,
    }
    for part in arguments.only:
        without = [] if part == "ablations" else arguments.without
        with switched_off(*(ablations.BY_NAME[name] for name in without)):
            runs[part]()


if __name__ == "__main__":  # the ablations' processes import this module too
    main()
