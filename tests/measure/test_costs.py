"""Instructions for a weight, against the budget and against each other."""

import dataclasses

import budget
import pytest
from workloads import random_model


def test_budget_holds(engine, cpu):
    over = budget.excesses(budget.measure(engine), budget.read()[cpu], budget.TOLERANCE)
    assert not over, "if this is meant, run tools/measure/budget.py with --update"


def test_g4_is_within_15_percent_of_g5(engine):
    """The G5's counts come from its budget, since they need another build."""
    assert budget.excesses(budget.measure(engine), budget.read()["970"], 0.15) == []


def test_vsx_takes_no_more_than_altivec(engine):
    altivec = dataclasses.replace(engine, options=("--kernels", "altivec"))
    assert budget.excesses(budget.measure(engine), budget.measure(altivec), 0) == []


def test_f32_takes_at_most_1_2_instructions_for_a_weight(engine):
    assert 0 < engine.generation(random_model("stories15M", "F32"), tokens=1) <= 1.2


@pytest.mark.parametrize(("shape", "kind"), [("stories15M", "Q4_0"), ("wide", "Q4_K")])
def test_two_threads_share_a_token_evenly(engine, shape, kind):
    threads = dataclasses.replace(engine, threads=2).token(random_model(shape, kind), tokens=1)
    assert len(threads) == 2
    assert max(threads) / sum(threads) <= 0.55
