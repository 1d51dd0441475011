from hypothesis import given, settings
from hypothesis import strategies as st

from workbench.tui.arena.chart import Point, chart
from workbench.tui.arena.table import table


def test_a_value_stands_between_the_ends_of_its_interval():
    points = [
        Point(0, 2, 0, 4, ("a", "")),
        Point(0, 3, 2, 4, ("b", "")),
        Point(1, 0, 0, 0, ("c", "")),
    ]
    assert [line.text.rstrip() for line in chart(points, {0: "x", 1: "y"}, 17, 7)] == [
        "   4.0┤┬┬",
        "      │b│",
        "   2.0┤┴a",
        "      │ │",
        "   0.0┤ ┴     c",
        "      └──────────",
        "        x     y",
    ]


@given(st.lists(st.tuples(st.floats(0, 1), *[st.floats()] * 3)), st.integers(15, 60))
@settings(max_examples=30)
def test_any_numbers_fit_the_room(figures, width):
    points = [Point(*each, ("●", ""), joined=True) for each in figures]
    lines = [*chart(points, {0: "first", 1: "last"}, width, 9, including=[0])]
    assert len(lines) == 9 and max(len(line.text) for line in lines) <= width


def test_a_table_drops_empty_columns_and_then_optional_ones():
    def drawn(width):
        rows = [(None, ["a\x1b", "", "1", "optional", "end"])]
        return [line.text for line in table(["name", "none", ">count", "more?", "z"], rows, width)]

    assert drawn(80) == ["name   count  more      z", "a\\x1b      1  optional  end"]
    assert drawn(20) == ["name   count  z", "a\\x1b      1  end"]
