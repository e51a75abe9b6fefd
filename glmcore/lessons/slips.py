"""Find what an author probably did not mean. Such a lesson still opens, as it may have been in use for years."""

import re
from collections.abc import Iterator

from glmcore.lessons.lesson import PARTS, Slip, Step
from glmcore.lessons.settings import SETTINGS, is_sentence
from glmcore.lessons.spelling import intended_word

_OTHER_WORDS = {"prediction": "predict", "question": "predict", "solution": "answer", "task": "try"}
_KEYED = re.compile(r"(?:- )?[*_]*(?P<word>[^\W\d_]{2,20})[*_]*(?P<mark> *[:;=：]| +[-–—] | +|$)[*_ ]*(?P<rest>.*)")
_CHOICE = re.compile(r"(?:[-*+]|\d+[.)])? *(?:\[ *[xX*✓]? *\]|\( *[xX] *\)|\( +\))(?!\()")


def slip_in_prose(line: str, starts_sentence: bool, is_in_step: bool) -> str | None:
    """Why a line that was read as prose looks as if it were meant as something else, if it does."""
    if _CHOICE.match(line):
        meant = "a choice, as in '- [ ] wrong' or '- [x] right'"
    elif re.match(r"#+(?: |$)", line):
        meant = "a step's title, as in '## The next idea'"
    elif re.fullmatch(r":?-{2,}:?(?: *\| *:?-{2,}:?)+\|?", line):
        meant = "a table, whose every row starts with |"
    elif not (meant := _intended_key(line, starts_sentence)):
        return None
    where = "" if is_in_step or not meant.startswith(("a choice", "'")) else ", inside a step"
    return f"'{line[:30]}{'…' * (len(line) > 30)}' is shown as plain text. Did you mean {meant}{where}?"


def _intended_key(line: str, starts_sentence: bool) -> str:
    if (found := _KEYED.fullmatch(line)) is None:
        return ""
    word, mark, rest = found["word"].lower(), found["mark"].strip(), found["rest"]
    if intended_word(word, ["version"]) and re.match(r"v?\d\S*$" if not mark else r"\S+$|v?\d", rest):
        return "a line such as 'version: 3', above every model and step"
    if intended_word(word, ["model"]) and re.match(r"\S+ ?[:=;]? *\S+ *~" if mark == "" else r".*~.*;.*=", rest):
        return "a model, as in 'model first: y ~ x'"
    if intended_word(word, ["study"]) and re.match(r"(?:\w+ ?:? *)?(?:\w+ *=|predict\b)", rest):
        return "a study, as in 'study plots: effects = dose', which needs 'version: 3'"
    part = _OTHER_WORDS.get(word) or intended_word(word, PARTS)
    if part and starts_sentence and (mark or (not rest and word in PARTS)):
        return f"'{part.capitalize()}:'"
    setting = intended_word(word, SETTINGS)
    # Without its colon, only a short line in lower case, with no stop at its end, is taken for a setting.
    is_marked = mark in (":", ";", "=", "：") or (word == setting and found["word"].islower() and starts_sentence)
    return f"'{setting}:'" if setting and is_marked and rest and not is_sentence(rest) else ""


def slips_in_step(step: Step) -> Iterator[Slip]:
    """Whatever in a step would be lost or would mislead."""
    if "{" in step.title:
        yield Slip(step.line, "A title is plain text, so its braces are shown as they are.")
    if step.table:
        line = step.line_of("table")
        if len({len(row) for row in step.table}) > 1:
            yield Slip(line, "The rows of this table differ in their number of cells.")
        if step.show and "table" not in step.pictures:
            yield Slip(line, "'show:' leaves out this table, so it has been given a button. Add 'table' there.")
        if step.answer and line > step.line_of("answer") and step.before is None and step.show[:1] in ([], ["table"]):
            yield Slip(line, "This table is on show before the answer. To hold it back, give a picture in 'before:'.")
    choices = [text for _, text in step.choices]
    if len(choices) == 1 or any(choices.count(each) > 1 for each in choices):
        yield Slip(step.line, "A question needs two or more choices, all different.")
