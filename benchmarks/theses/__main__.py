import argparse
import re
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks.theses import dimension, order, stocks
from henka.detection.warm_up import compile_kernels

PAGE = Path(__file__).parents[2] / "docs" / "theses.md"
PICTURES = PAGE.with_suffix("")
PARTS = ("recovery", "times", "frontier", "criteria", "changes", "stocks")


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m benchmarks.theses", description=f"Rewrites {PAGE.name}."
    )
    parser.add_argument("--stocks", type=Path, help="a CSV file of dates and daily closing levels")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS, help="the parts to run")
    parser.add_argument("--seeds", type=int, default=10)
    arguments = parser.parse_args()
    seeds = range(arguments.seeds)
    PICTURES.mkdir(exist_ok=True)
    compile_kernels()
    with ProcessPoolExecutor() as pool:
        parts = {
            "recovery": lambda: order.recovery(seeds, pool, PICTURES / "orders.png"),
            "times": order.times,
            "frontier": lambda: order.frontier(seeds),
            "criteria": lambda: dimension.criteria(seeds, pool, PICTURES / "criteria.png"),
            "changes": lambda: dimension.changes(range(2 * len(seeds)), pool, PICTURES / "phi.png"),
            "stocks": lambda: (
                arguments.stocks and stocks.study(arguments.stocks, PICTURES / "stocks.png")
            ),
        }
        for name in arguments.only:
            if table := parts[name]():
                print(f"\n{name}\n\n{table}", flush=True)
                place = rf"(?<=<!-- {name} -->\n\n)(\|.*\n)*"
                page = re.sub(place, lambda _, new=table: new, PAGE.read_text(encoding="utf-8"))
                PAGE.write_text(page, encoding="utf-8")


if __name__ == "__main__":
    main()
