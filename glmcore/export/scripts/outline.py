"""What the scripts of both languages need to know, and how their text is laid out."""

import re
import textwrap
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from glmcore.errors import listing
from glmcore.export.analysis import FittedAnalysis
from glmcore.export.methods import model_name
from glmcore.export.scripts.reading_plan import ReadingPlan, plan_reading
from glmcore.formula.syntax import DOT, Call, Name, Node, call, names_in, parse, rewritten, walk
from glmcore.models.model import Model
from glmcore.models.spec import rows_with_labels
from glmcore.preparation.reshaping import Lengthen
from glmcore.preparation.steps import Derive, Drop, Filter, Step, Tabulate, data_steps, source_columns, step_tables
from glmcore.support.lazy import cached_property

WIDTH = 100


@dataclass(frozen=True)
class Script:
    text: str
    reads: str  # the name of the file that it expects beside it
    reads_copy: bool  # whether that is `reading_plan.plain_copy`, and not the user's own file


@dataclass(frozen=True)
class ScriptOutline:
    """The facts about an analysis that a script in either language is written from."""

    analysis: FittedAnalysis
    in_r: bool
    described: tuple[str, ...] = ()  # further columns, that the report's other tables need

    @cached_property
    def formula(self) -> Node:
        """The formula's tree with any dot spelled out, since the script's table holds other columns."""
        tree, formula = parse(self.analysis.model.formula), self.analysis.model.design.formula
        taken = names_in(formula.response, *formula.group_variables, *formula.strata_terms)
        others = [Name(name) for name in self.analysis.table.columns if name not in taken]
        return rewritten(tree, lambda node: call("(", call("+", *others)) if node == DOT else node)

    @cached_property
    def expressions(self) -> list[Node]:
        """The trees of every formula and expression that the script must evaluate."""
        written = (step.expression for step in self.analysis.steps if isinstance(step, Derive | Filter))
        formula = self.analysis.model.design.formula
        apart = [*formula.dispersion.variables, *formula.dispersion.offsets] if formula.dispersion else []
        apart += [formula.correlation.time, *formula.correlation.group] if formula.correlation else []
        return [self.formula, *apart, *map(parse, written)]

    @cached_property
    def functions_used(self) -> set[str]:
        return {node.function for tree in self.expressions for node in walk(tree) if isinstance(node, Call)}

    @cached_property
    def names(self) -> list[str]:
        """The columns that the script touches, whether read or derived."""
        analysis, model = self.analysis, self.analysis.model
        derived = list(source_columns(analysis.steps))
        stacks = [step for step in analysis.steps if isinstance(step, Lengthen)]
        derived += [name for step in stacks for name in step.new_columns]
        used = {*names_in(*self.expressions), model.spec.weights, model.spec.cluster, model.spec.strata, *derived}
        used |= {*model.spec.auxiliary, *model.spec.unpenalised, model.spec.folds, *self.described}
        used |= {getattr(each, "column", None) for each in (*data_steps(analysis.steps), *analysis.spec.ranges)}
        used |= {name for step in analysis.steps if isinstance(step, Tabulate) for name in (*step.factors, step.count)}
        used |= {name for step in stacks for name in step.sources}
        derived += [after.columns[-1] for step, _, after in self.steps() if isinstance(step, Tabulate)]
        return [name for name in dict.fromkeys([*analysis.data.original.columns, *derived]) if name in used]

    @cached_property
    def plan(self) -> ReadingPlan:
        data = self.analysis.data
        return plan_reading(data, [name for name in self.names if name in data.original.columns], self.in_r)

    def steps(self) -> Iterator[tuple[Step, pd.DataFrame, pd.DataFrame]]:
        """Each step with the table before and after, but for labels, and `Drop`, as only columns in use are read."""
        replayed = step_tables(self.analysis.data.original, self.analysis.steps)
        return (each for each in replayed if not isinstance(each[0], Drop))

    def row_names(self, table: pd.DataFrame) -> list[str] | None:
        """The row labels of an intermediate table. None if they are the numbers that the script has too."""
        original = self.analysis.data.original
        are_positions = table.index.dtype.kind == "i" and original.index.equals(pd.RangeIndex(1, len(original) + 1))
        return None if are_positions else table.index.astype(str).tolist()

    @property
    def mean_weight(self) -> float:
        model = self.analysis.model
        return float(np.mean(np.asarray(model.frame.values[Name(str(model.spec.weights))])))

    @cached_property
    def left_out(self) -> list[int]:
        """The positions, from 1, of rows left out by choice, in the table as read or as last reshaped."""
        reshaped = [after for step, _, after in self.steps() if isinstance(step, Tabulate | Lengthen)]
        table = reshaped[-1] if reshaped else self.analysis.data.original
        return (np.flatnonzero(rows_with_labels(table.index, self.analysis.spec.without)) + 1).tolist()

    @property
    def left_out_comment(self) -> str:
        rows = self.analysis.spec.without
        return f"Leave out row{'s' * (len(rows) > 1)} {listing(rows, 12)}, by position in the table"

    def header_comments(self, needs: Iterable[str]) -> list[str]:
        name, because = model_name(self.analysis.model), self.plan.copy_because
        copy = f" That is the table as GLM Explorer read it (it is on the Paper tab), because {because}."
        return [
            *comment(f"{self.analysis.data.title}: {name}. Written by GLM Explorer."),
            *comment(f"Run it in the folder that holds {self.plan.file}.{copy if because else ''}"),
            *comment(f"It needs {listed}." if (listed := listing(needs, 9)) else ""),
            *(line for entry in self.analysis.model.labels.key(self.names) for line in comment(f"Column {entry}")),
        ]

    def assemble(self, *sections: Iterable[str]) -> Script:
        text = "\n\n".join(filter(None, ("\n".join(section) for section in sections))) + "\n"
        return Script(text, self.plan.file, bool(self.plan.copy_because))


def comment(text: str) -> list[str]:
    """Lines of comment that no text can break out of, and in which Python cannot read `coding:` as an encoding."""
    safe = re.sub(r"coding(?=[:=])", "coding ", "".join(c if c.isprintable() else " " for c in text))
    return [f"# {line}" for line in textwrap.wrap(safe, WIDTH - 2, break_long_words=False, break_on_hyphens=False)]


def indented(lines: Iterable[str], spaces: int = 2) -> list[str]:
    return [textwrap.indent(line, " " * spaces) for line in lines]


def numeral(value: float) -> str:
    return repr(float(value)).removesuffix(".0")


def wrap_call(start: str, arguments: Iterable[str], end: str = ")") -> str:
    """A call's code, on one line if it fits, and otherwise on as few as will do."""
    arguments = list(arguments)
    if len(line := f"{start}{', '.join(arguments)}{end}") <= WIDTH:
        return line
    lines = [""]
    for argument in arguments:
        if lines[-1] and len(lines[-1]) + len(argument) > WIDTH - 6:
            lines.append("")
        lines[-1] += f" {argument},"
    return "\n".join([start, *(f"   {line}" for line in lines)]).removesuffix(",") + f"\n{end}"


def caveat_comments(model: Model) -> list[str]:
    """Comments on where another program will print something other than the page does."""
    infinite = [c.name for c, is_infinite in zip(model.coefficients, model.fit.infinite, strict=True) if is_infinite]
    stopped = "what is printed there is only where the search stopped"
    notes = [f"No finite estimate exists for {listing(infinite)}: {stopped}."] if infinite else []
    if model.errors.is_small_sample and model.errors.inference is not model.errors.classical:
        difference = (
            ", which take the correlation as known. The page's allow for its being estimated, after Kenward and Roger"
            if model.correlation
            else f" and z tests. The page's allow for the number of {model.errors.independent_units}, by restricted "
            "likelihood and Satterthwaite's degrees of freedom"
        )
        notes.append(
            f"This prints the usual large-sample errors{difference}, so they are wider. For these figures there, "
            'switch on "Large-sample errors, as in R" under Weights and errors.'
        )
    return [line for note in (*notes, *model.notes) for line in comment(note)]
