"""The counter and the budget's rule, on cases whose answers are known."""

import subprocess

import budget
import instructions
import pytest
from workloads import random_model

# Goes round a loop of three instructions, then exits.
LOOP = """
    .globl _start
_start:
    li 4, {turns}
    mtctr 4
1:  {first}
    addi 5, 5, 1
    bdnz 1b
    li 0, 1
    li 3, 0
    sc
"""
AROUND_THE_LOOP = 5


@pytest.fixture
def count_loop(engine, tmp_path):
    def count(first, turns, waiting):
        wide = engine.command[0].endswith("64")
        # The second 64-bit ABI starts at code, where the first wants a descriptor.
        source = (".abiversion 2" if wide else "") + LOOP.format(first=first, turns=turns)
        compiler = f"powerpc{'64' if wide else ''}-linux-gnu-gcc"
        flags = ["-nostdlib", "-static", "-x", "assembler", "-", "-o", tmp_path / "loop"]
        subprocess.run([compiler, *flags], input=source, text=True, check=True)
        return instructions.count([*engine.command[:-1], str(tmp_path / "loop")], waiting)

    return count


@pytest.mark.parametrize(
    ("first", "waiting"),
    [("lwz 6, 0(1)", True), ("lwzu 6, -4(1)", False), ("stw 6, 0(1)", False), ("nop", False)],
)
def test_work_is_counted_exactly(count_loop, first, waiting):
    assert count_loop(first, 1000, waiting) == [3 * 1000 + AROUND_THE_LOOP]


def test_a_spin_counts_as_one_turn(count_loop):
    assert count_loop("lwz 6, 0(1)", 1000, waiting=False) == [3 + AROUND_THE_LOOP]


def test_a_loop_that_prefetches_is_no_spin(count_loop):
    loop = "dcbt 0, 5; lwz 6, 0(1)"
    assert count_loop(loop, 1000, waiting=False) == [4 * 1000 + AROUND_THE_LOOP]


def test_a_lone_thread_is_not_taken_to_wait(engine):
    path = str(random_model("small", "Q8_0").path)
    command = [*engine.command, "run", path, "-i", "a", "--max-tokens", "4", "--threads", "1"]
    command += ["-t", "0"]
    whole = instructions.count(command)
    assert instructions.count(command, waiting=False) == pytest.approx(whole, rel=0.002)


def test_budget_refuses_a_rise_a_newcomer_and_a_zero():
    costs = {"level": 1.04, "fallen": 0.5, "risen": 1.06, "new": 1.0, "zero": 0.0}
    limits = dict.fromkeys(["level", "fallen", "risen", "zero"], 1.0)
    over = budget.excesses(costs, limits, budget.TOLERANCE)
    assert [line.split()[0] for line in over] == ["risen", "new", "zero"]
