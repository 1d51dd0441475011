"""One-line functions to repair, each with the check that a repair must pass."""

from collections import namedtuple

Task = namedtuple("Task", "name parameters broken repaired check")

TASKS = (
    Task("clamp", "x, lo, hi", "max(x, lo)", "min(max(x, lo), hi)", "clamp(9, 0, 5) == 5"),
    Task("mean", "xs", "sum(xs) // len(xs)", "sum(xs) / len(xs)", "mean([1, 2]) == 1.5"),
    Task("last", "xs", "xs[1]", "xs[-1]", "last([1, 2, 3]) == 3"),
    Task("is_even", "n", "n % 2 == 1", "n % 2 == 0", "is_even(4)"),
    Task("words", "s", "s.split(' ')", "s.split()", "words('a  b') == ['a', 'b']"),
    Task("area", "w, h", "w + h", "w * h", "area(2, 5) == 10"),
    Task("up_to", "n", "list(range(n))", "list(range(n + 1))", "up_to(1) == [0, 1]"),
    Task("unique", "xs", "sorted(xs)", "sorted(set(xs))", "unique([2, 2]) == [2]"),
    Task("square", "x", "x ^ 2", "x**2", "square(3) == 9"),
    Task("trim", "s", "s.lstrip()", "s.strip()", "trim(' a ') == 'a'"),
    Task("longest", "xs", "max(xs)", "max(xs, key=len)", "longest(['z', 'ab']) == 'ab'"),
    Task("distance", "a, b", "a - b", "abs(a - b)", "distance(1, 4) == 3"),
    Task("minutes", "hours", "hours * 100", "hours * 60", "minutes(2) == 120"),
    Task("backwards", "s", "s[:-1]", "s[::-1]", "backwards('ab') == 'ba'"),
    Task("suffix", "s", "s.split('.')[1]", "s.split('.')[-1]", "suffix('a.b.c') == 'c'"),
    Task("pages", "n, size", "n // size", "-(-n // size)", "pages(11, 5) == 3"),
    Task("is_adult", "age", "age > 18", "age >= 18", "is_adult(18)"),
    Task("percent", "a, b", "a / b", "100 * a / b", "percent(1, 4) == 25"),
)
