"""How cores spend their cycles. codegen/pipeline.py has the rules that these figures feed."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Pipeline:
    name: str
    taken_branch: int  # cycles beyond the instruction's own
    store_cycles: int = 1
    save_cycles: float = 2  # to push a register and pop it again
    chains_loads: bool = True  # a load straight after another saves its second cycle
    aligns_loops: bool = True  # it has 32-bit instructions, and fetches a word at a time
    overlaps: bool = False  # instructions go on while earlier ones finish, so results have latencies
    dual_issue: bool = False  # of any two scalar instructions; otherwise at most of two 16-bit ones
    operation_cycles: float = 1.0  # of one operator in compiled C


M0 = Pipeline(
    "m0", taken_branch=1, store_cycles=2, save_cycles=3, chains_loads=False, aligns_loops=False, operation_cycles=1.4
)
M4 = Pipeline("m4", taken_branch=1)  # the Cortex-M3 and M33 are alike
M7 = Pipeline("m7", taken_branch=1, save_cycles=1, overlaps=True, dual_issue=True, operation_cycles=0.7)
M55 = Pipeline("m55", taken_branch=2, save_cycles=1, overlaps=True)
SCALAR = Pipeline("scalar", taken_branch=1, chains_loads=False)  # small RISC-V and Xtensa cores, roughly
