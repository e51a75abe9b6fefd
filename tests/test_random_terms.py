"""Random terms are read as lme4 reads them, and survive every edit."""

import random

import pytest

from glmcore import InputError
from glmcore.formula import editing
from glmcore.formula.syntax import Name, call
from glmcore.formula.terms import parse_formula

COLUMNS = ["y", "x", "z", "a", "b", "c"]


def read(text):
    return parse_formula(text, COLUMNS)


@pytest.mark.parametrize(
    ("typed", "blocks"),
    [
        ("(1|a)", ["(1 | a)"]),
        ("(1 + x | a)", ["(x | a)"]),
        ("(x - 1 | a)", ["(0 + x | a)"]),
        ("(x + z || a)", ["(1 | a)", "(0 + x | a)", "(0 + z | a)"]),
        ("(1 | a / b / c)", ["(1 | a)", "(1 | b:a)", "(1 | c:b:a)"]),
        ("(x * z | a:b) + ((1 | c))", ["(x + z + x:z | a:b)", "(1 | c)"]),
    ],
)
def test_terms_expand_as_in_lme4(typed, blocks):
    formula = read(f"y ~ x + {typed}")
    assert [str(block) for term in formula.random for block in term.blocks] == blocks
    assert formula.terms == ((Name("x"),),)
    assert formula.intercept


def test_a_bar_outside_brackets_starts_the_zero_part():
    formula = read("y ~ x + (1 | a) | z")
    assert (len(formula.random), formula.zero.terms, formula.zero.random) == (1, ((Name("z"),),), ())


def test_a_dot_leaves_out_the_groups():
    assert editing.write_formula(read("y ~ . + (1 | a/b)")) == "y ~ x + z + c + (1 | a) + (1 | b:a)"


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("x * (1 | a)", "its own brackets"),
        ("(1 | a + b)", "crossed"),
        ("(0 | a)", "nothing to vary"),
        ("(1 | y)", "response"),
        ("(s(x) | a)", "before the bar"),
        ("(1 | a) + (x | a)", "0 \\+"),
        ("x || a", "its own brackets"),
    ],
)
def test_a_misplaced_bar_is_named(typed, cause):
    with pytest.raises(InputError, match=cause):
        read(f"y ~ {typed}")


def test_a_varying_slope_follows_its_column():
    formula = read("y ~ x + z + (x + z | a) + (0 + x | b)")
    assert editing.write_formula(editing.without_columns(formula, ["x"])) == "y ~ z + (z | a)"
    logged = editing.with_variable(formula, "z", call("log", Name("z")))
    assert editing.write_formula(logged) == "y ~ x + log(z) + (x + log(z) | a) + (0 + x | b)"


def test_any_text_is_refused_or_written_back_unchanged():
    rng, read_back = random.Random(0), 0
    pieces = ["x", "z", "a", "b", "1", "0", "+", "+", "-", ":", "/", "*", "|", "||", "(", ")", "."]
    for _ in range(4000):
        left, right = (" ".join(rng.choices(pieces, k=rng.choice([1, 1, 3]))) for _ in range(2))
        try:
            formula = read(f"y ~ x + ({left} {rng.choice(['|', '||'])} {right})")
        except InputError:
            continue
        assert read(editing.write_formula(formula)).random == formula.random
        read_back += 1
    assert read_back > 100
