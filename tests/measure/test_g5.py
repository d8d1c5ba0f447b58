"""The G5 model on loops whose cost is known from the 970's latencies, and the speed bars."""

import subprocess

import instructions
import pytest
import speed

TURNS = 20000
PROGRAM = """
    .abiversion 2
    .lcomm buffer, 128 * {turns}
    .globl _start
_start:
    lis 7, buffer@ha
    addi 7, 7, buffer@l
    li 4, {turns}
    mtctr 4
1:  {body}
    bdnz 1b
    li 0, 1
    li 3, 0
    sc
"""


@pytest.fixture
def price_loop(engine, tmp_path):
    def price(body):
        command = ["powerpc64-linux-gnu-gcc", "-nostdlib", "-static", "-maltivec", "-xassembler"]
        source = PROGRAM.format(body=body, turns=TURNS)
        subprocess.run(
            [*command, "-", "-o", tmp_path / "loop"], input=source, text=True, check=True
        )
        return instructions.price([*engine.command[:-1], str(tmp_path / "loop")])

    return price


@pytest.mark.parametrize(
    ("body", "cycles"),
    [
        ("vmaddfp 0, 0, 1, 2", 8),
        ("vmsummbm 0, 1, 2, 0", 5),
        ("vperm 0, 4, 4, 4; vperm 1, 4, 4, 4; vperm 2, 4, 4, 4", 3),  # There is one permute unit.
    ],
)
def test_the_core_has_the_970s_latencies_and_units(price_loop, body, cycles):
    assert price_loop(body).core_cycles / TURNS == pytest.approx(cycles, rel=0.01)


def test_a_stream_waits_for_the_bus(price_loop):
    cost = price_loop("lwz 6, 0(7); addi 7, 7, 128")
    assert cost.memory_bytes == 128 * TURNS
    assert cost.cycles == pytest.approx(cost.memory_bytes / 1.25, rel=0.01)


@pytest.mark.full
def test_the_speed_bars_hold(engine):
    assert speed.check(engine.command, []) == []
