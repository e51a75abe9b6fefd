"""Which models and columns a script needs for the report's other tables."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace

from glmcore.errors import InputError, listing
from glmcore.export.analysis import FittedAnalysis
from glmcore.export.scripts.outline import ScriptOutline, comment
from glmcore.export.table_calls import TableCall
from glmcore.saving.links import from_identity


class TablePlan:
    """The outlines of the report's own model and of each other one, and the calls that they suffice for."""

    def __init__(self, analysis: FittedAnalysis, calls: Iterable[TableCall], in_r: bool) -> None:
        calls, fitted = list(calls), {"": analysis}
        for identity in dict.fromkeys(identity for call in calls for identity in call.models):
            with suppress(InputError):  # the table may have changed since
                other = FittedAnalysis.fit(analysis.data, *from_identity(identity))
                fitted[identity] = replace(other, level=analysis.level)

        def is_possible(call: TableCall) -> bool:
            tables = [fitted[each].table.columns if each in fitted else None for each in call.models or [""]]
            return bool(call.function) and all(t is not None and set(call.columns) <= set(t) for t in tables)

        self.calls = [call for call in calls if is_possible(call)]
        self._lacking = [call.title for call in calls if not is_possible(call)]
        described = tuple(name for call in self.calls for name in call.columns)
        self.others = {
            identity: ScriptOutline(fitted[identity], in_r, described)
            for call in self.calls
            for identity in call.models
        }
        read_too = tuple(name for outline in self.others.values() for name in outline.names)
        self.own = ScriptOutline(analysis, in_r, described + read_too)

    @property
    def names(self) -> list[str]:
        """Every column that the script touches."""
        return list(dict.fromkeys([*self.own.names, *self.own.described]))

    def number_of(self, identity: str) -> int:
        return list(self.others).index(identity) + 1

    def lacking_comment(self) -> Iterator[str]:
        if titles := listing(dict.fromkeys(self._lacking), 40):
            yield from comment(f"No script repeats these, which need more than this file: {titles}.")
