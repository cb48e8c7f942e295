import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mcugen.memory import Buffer, InPlace, Overlap, Problem, check_plan, plan_memory


@st.composite
def problems(draw):
    spans = draw(st.lists(st.tuples(st.integers(1, 500), st.integers(0, 8), st.integers(0, 3)), max_size=14))
    buffers = [Buffer(str(i), size, first, first + length) for i, (size, first, length) in enumerate(spans)]
    in_place = [
        InPlace(output, source, Overlap(draw(st.integers(0, 300)), draw(st.sampled_from([1, 1, 6, 16]))))
        for output in buffers
        for source in buffers
        if source.first < source.last == output.first and draw(st.booleans())
    ]
    return Problem(tuple(buffers), tuple(in_place), draw(st.sampled_from([4, 8])))


@given(problems())
@settings(max_examples=150, derandomize=True, deadline=None)
def test_the_checker_accepts_every_plan(problem):
    plan = plan_memory(problem)
    check_plan(problem, plan.offsets, plan.size)
    assert plan.size <= sum(buffer.size + problem.alignment for buffer in problem.buffers)


def test_a_chain_that_grows_and_shrinks_reaches_its_lower_bound():
    sizes, leads = [600, 400, 400, 800, 200], [8, 40, 400, 0]
    buffers = [Buffer(str(time), size, time - 1, time) for time, size in enumerate(sizes)]
    in_place = [InPlace(buffers[time + 1], buffers[time], Overlap(lead)) for time, lead in enumerate(leads)]
    assert plan_memory(Problem(tuple(buffers), tuple(in_place), 4)).size == 800


SOURCE, OUTPUT = Buffer("source", 100, 0, 1), Buffer("output", 100, 1, 2)


@pytest.mark.parametrize(
    ("overlap", "source_at", "output_at"),
    [
        (None, 96, 0),
        (Overlap(16), 12, 0),  # too close
        (Overlap(16), 0, 16),  # on the wrong side
        (Overlap(0, period=8), 12, 0),
        (Overlap(0), 102, 0),  # unaligned
        (Overlap(0), 200, 0),  # beyond the end
    ],
)
def test_the_checker_rejects_a_bad_plan(overlap, source_at, output_at):
    problem = Problem((SOURCE, OUTPUT), (InPlace(OUTPUT, SOURCE, overlap),) if overlap else (), 4)
    with pytest.raises(AssertionError):
        check_plan(problem, {SOURCE: source_at, OUTPUT: output_at}, 256)
