"""Carry an analysis over to a changed table: other steps, another way to read its file, or a corrected file."""

from contextlib import suppress
from dataclasses import replace
from operator import attrgetter

from glmcore.errors import InputError, listing
from glmcore.preparation.steps import Label, Step, Steps, data_steps
from glmcore.saving.choices import PageModel, Pin
from glmcore.saving.replay import adapt_spec, changed_rows, check_removal, replay_steps, with_open_ends
from glmcore.ui.app.page import model_pages
from glmcore.ui.session.analysis import Analysis
from glmcore.ui.session.history import EditKind
from glmcore.ui.session.table_cache import Source, limits
from glmcore.ui.session.workspace import Workspace


def set_steps(work: Workspace, steps: Steps) -> None:
    """Replace the analysis's steps, and adapt its models. Raises InputError if a step does not apply.

    Taking a step away brings back what it took from the models.
    """
    present, origin = work.analysis, work.history.before_run_of(EditKind.STEPS)
    assert present is not None and origin is not None
    revised, notes = adapted_to_table(work, present, present.base, steps)
    losable = attrgetter("models", "remedies", "study")
    if losable(origin) != losable(present):
        fuller, losses = adapted_to_table(work, origin, present.base, steps)
        if losable(fuller) != losable(revised):
            revised, notes = fuller, losses
    # A pin of the same data follows a change of labels.
    pins = (replace(pin, steps=steps) if data_steps(pin.steps) == data_steps(steps) else pin for pin in revised.pins)
    work.commit(replace(revised, pins=tuple(pins)), EditKind.STEPS)
    work.notify(" ".join(notes))


def add_step(work: Workspace, step: Step) -> None:
    assert work.analysis is not None
    steps = work.analysis.steps
    if isinstance(step, Label):  # it replaces an earlier one, unless a step since may have passed that on
        start = max((place + 1 for place, each in enumerate(steps) if not isinstance(each, Label)), default=0)
        others = (each for each in steps[start:] if isinstance(each, Label) and each.column != step.column)
        steps = (*steps[:start], *others)
    set_steps(work, (*steps, step))


def remove_step(work: Workspace, place: int) -> None:
    assert work.analysis is not None
    steps = work.analysis.steps
    check_removal(steps, place, work.analysis.base.table, limits())
    set_steps(work, steps[:place] + steps[place + 1 :])


def open_pin(work: Workspace, pin: Pin) -> None:
    """Make a pinned model the present one, under the steps that it was pinned with."""
    present = work.analysis
    assert present is not None
    if pin.steps == present.steps:
        work.set_model(pin.model)
        return
    others = replace(present, models=tuple(model for model in present.models if model.page != pin.model.page))
    revised, notes = adapted_to_table(work, others, present.base, pin.steps)
    work.commit(revised.with_model(pin.model), EditKind.MODEL, pin.model.page)
    work.notify(" ".join([f"The steps are now those that {pin.name} was pinned with. Undo brings yours back.", *notes]))


def carried_to_file(work: Workspace, old: Analysis, base: Source) -> tuple[Analysis, list[str]]:
    """The analysis with its steps, models and pins redone on `base`, and a sentence for whatever no longer fits."""

    def replay(steps: Steps) -> tuple[Steps, list[str]]:
        try:
            return replay_steps(steps, old.base.table, base.table, limits())
        except InputError:  # a pin's, which did not fit the old table either
            return steps, []

    def put_back(model: PageModel, steps: Steps, is_said: bool = True) -> PageModel:
        """The model with those of its left-out rows restored whose cells have changed, and its open ends reopened."""
        with suppress(InputError):
            before = work.table_after(old.base, model.after(steps))
            changed = changed_rows(model.spec.without, before.recipe, base.table, limits())
            if changed and is_said:
                one_row = f"Row {changed[0]} has changed, so it is" if len(changed) == 1 else ""
                notes.append(f"{one_row or f'Rows {listing(changed)} have changed, so they are'} no longer left out.")
            spec = replace(model.spec, without=tuple(label for label in model.spec.without if label not in changed))
            if spec.ranges:
                after = work.table_after(base, model.after(replays[steps][0]))
                spec = with_open_ends(spec, before.columns, after.columns)
            return replace(model, spec=spec)
        return model

    replays = {steps: replay(steps) for steps in {old.steps, *(pin.steps for pin in old.pins)}}
    steps, notes = replays[old.steps]
    models = tuple(put_back(model, old.steps) for model in old.models)
    remedies = tuple(
        replace(each, before=put_back(each.before, old.steps, False), after=put_back(each.after, old.steps, False))
        for each in old.remedies
    )
    revised, losses = adapted_to_table(work, replace(old, models=models, remedies=remedies), base, steps)
    pins = tuple(Pin(pin.name, put_back(pin.model, pin.steps), replays[pin.steps][0]) for pin in old.pins)
    for was, pin in zip(old.pins, pins, strict=True):
        notes += [f"Pin {pin.name}: {note}" for note in replays[was.steps][1] if note not in notes]
        if not _pin_still_fits(work, was, pin, old.base, base):
            notes.append(f"Pin {pin.name} no longer fits.")
    exhibits, view = old.exhibits, replace(revised.view, marked=())
    if exhibits and not base.table.equals(old.base.table):
        exhibits = tuple(replace(exhibit, is_of_earlier_data=True) for exhibit in exhibits)
        notes.append(
            "What you added to the report is from the earlier data, and is marked so. Add it again to renew it."
        )
    return replace(revised, pins=pins, view=view, exhibits=exhibits), list(dict.fromkeys(notes + losses))


def _pin_still_fits(work: Workspace, was: Pin, pin: Pin, before: Source, after: Source) -> bool:
    """Whether a pin fits the new table unchanged. Reworded, it would be another model under the old letter."""
    try:
        old = work.table_after(before, was.model.after(was.steps))
        new = work.table_after(after, pin.model.after(pin.steps))
    except InputError:
        return False
    return adapt_spec(pin.model.spec, old.columns, new.columns)[0] == pin.model.spec


def adapted_to_table(work: Workspace, old: Analysis, base: Source, steps: Steps) -> tuple[Analysis, list[str]]:
    """The analysis on this table and steps, with notes on how its models changed. Raises InputError for a bad step."""
    old, lost = with_study_of_table(old, work.table_after(base, steps))
    models, notes = [], [lost] * bool(lost)
    for model in old.models:
        kept, note = _adapted_model(work, model, old, base, steps)
        models += [kept] if kept else []
        if note:
            notes.append(note if model is old.model else f"{model_pages()[model.page].title} page: {note}")
    remedies = []
    for remedy in old.remedies:
        with suppress(InputError):  # a tabulation that no longer fitted the old table either
            before, after = (_adapted_model(work, each, old, base, steps)[0] for each in (remedy.before, remedy.after))
            remedies += [replace(remedy, before=before, after=after)] if before and after else []
    return replace(old, base=base, steps=steps, models=tuple(models), remedies=tuple(remedies)), notes[::-1]


def with_study_of_table(analysis: Analysis, rows: Source) -> tuple[Analysis, str]:
    """The analysis without what its study says of columns that these rows lack, and a note that names them."""
    lost = listing(analysis.study.missing_columns(rows.columns.names))
    note = lost and f"The table has no {lost}, so the study no longer says anything of that."
    return replace(analysis, study=analysis.study.within(rows.columns.names)), note


def _adapted_model(
    work: Workspace, model: PageModel, old: Analysis, base: Source, steps: Steps
) -> tuple[PageModel | None, str]:
    """The model adapted to the changed table, or None if it cannot be, and a note on what changed."""
    before = work.table_after(old.base, model.after(old.steps))
    try:
        after = work.table_after(base, model.after(steps))
    except InputError as error:
        return None, f"The model {model.spec.formula} was removed, as its table cannot be made. {error}"
    spec, note = adapt_spec(model.spec, before.columns, after.columns)
    return replace(model, spec=spec) if spec else None, note
