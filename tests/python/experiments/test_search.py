from hypothesis import given
from hypothesis import strategies as st

from shakeout.search import Axis, Climb

LADDER = tuple(range(9))
AXES = [Axis(name, LADDER, (4,)) for name in "xyz"]


def climbed(spaces, budget, score):
    search = Climb(spaces, budget)
    while asked := search.ask():
        assert not search.scores.keys() & set(asked)
        search.tell({candidate: score(candidate.values) for candidate in asked})
    return search


@given(st.tuples(*[st.sampled_from(LADDER)] * 3), st.integers(0, 90))
def test_climb_keeps_its_budget_and_with_enough_finds_the_bottom_of_a_bowl(bottom, budget):
    def bowl(values):
        return sum((value - best) ** 2 for value, best in zip(values, bottom, strict=False))

    spaces = {"none": [], "one": AXES[:1], "three": AXES}
    search = climbed(spaces, budget, bowl)
    assert len(search.scores) <= budget
    assert not search.scored("none")
    if budget >= 88:
        assert (search.best("one").values, search.best("three").values) == (bottom[:1], bottom)


def test_every_given_value_is_tried():
    values = (1, 2, 3, 4, 5)
    search = climbed({"a": [Axis("x", values, values)]}, 9, lambda v: -1 if v == (5,) else v[0])
    assert search.best("a").values == (5,)
