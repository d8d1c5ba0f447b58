#!/usr/bin/env python3
"""Holds a PowerPC build's instructions for a weight against budget.json, and fails if one is
more than 5% over."""

import argparse
import json
import sys
from pathlib import Path

from random_models import KINDS
from workloads import LATE_LETTERS, Engine, emulated, random_model

BUDGET = Path(__file__).with_name("budget.json")
CPUS = ["970", "power9", "7447a"]
PROMPT_KINDS = ["F32", "Q4_0", "Q8_0", "Q4_K"]
TOLERANCE = 0.05

Costs = dict[str, float]


def measure(engine: Engine) -> Costs:
    models = {kind: random_model("small", kind) for kind in KINDS}
    return {
        **{f"generate {kind}": engine.generation(model) for kind, model in models.items()},
        **{f"prompt {kind}": engine.prompt(models[kind]) for kind in PROMPT_KINDS},
        "position 240 Q4_0": engine.generation(models["Q4_0"], LATE_LETTERS),
        # Loading the vocabulary is much of a start, so this one has a real one's size.
        "first token Q4_0": engine.first_token(random_model("stories15M", "Q4_0")),
    }


def excesses(costs: Costs, limits: Costs, tolerance: float) -> list[str]:
    """Names each cost that is more than `tolerance` over its limit, or that has none."""
    return [
        f"{name} takes {cost:.4f} against {limits.get(name, 'no budget')}"
        for name, cost in costs.items()
        if not 0 < cost <= limits.get(name, 0) * (1 + tolerance)
    ]


def read(path: Path = BUDGET) -> dict[str, Costs]:
    budgets: dict[str, Costs] = json.loads(path.read_text())
    return budgets


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="such as build/ppc64/bin/ullm")
    parser.add_argument("cpu", choices=CPUS)
    parser.add_argument("--update", action="store_true", help="make these counts the budget")
    options = parser.parse_args()

    costs = measure(Engine(emulated(options.program, options.cpu)))
    budgets = read()
    limits = budgets.get(options.cpu, {})
    for name, cost in costs.items():
        change = f"{cost / limits[name] - 1:+7.1%}" if name in limits else "    new"
        print(f"{name:20} {cost:8.4f} {change}")
    if options.update:
        budgets[options.cpu] = {name: round(cost, 4) for name, cost in costs.items()}
        BUDGET.write_text(json.dumps(budgets, indent=2) + "\n")
    elif over := excesses(costs, limits, TOLERANCE):
        sys.exit(f"Over budget: {'; '.join(over)}. If that is meant, run this with --update.")


if __name__ == "__main__":
    main()
