"""One reader's way through a lesson: how they left each step, and their score."""

from dataclasses import dataclass, field, replace

from glmcore.ui.teaching.open_lesson import OpenLesson, Slide


@dataclass
class ReaderProgress:
    open_lesson: OpenLesson
    restarts: int = 0
    slides: dict[int, Slide] = field(default_factory=dict)
    step_index: int = 0  # the step last shown

    def slide(self, index: int) -> Slide:
        if index not in self.slides:
            self.slides[index] = Slide(self.open_lesson, self.open_lesson.lesson.steps[index], restarts=self.restarts)
        return self.slides[index]

    def copy(self) -> "ReaderProgress":
        return replace(self, slides={index: replace(slide) for index, slide in self.slides.items()})

    def restart(self) -> None:
        self.restarts, self.slides, self.step_index = self.restarts + 1, {}, 0

    @property
    def has_answered(self) -> bool:
        return any(slide.revealed or slide.attempt for slide in self.slides.values())

    @property
    def marks(self) -> list[bool | None]:
        """Right, wrong or None (skipped) for each question, from the first one shown to the last one answered."""
        seen = max((index for index, slide in self.slides.items() if slide.revealed or slide.attempt), default=-1)
        first = min(self.slides, default=0)  # a link may lead into the middle
        steps = enumerate(self.open_lesson.lesson.steps[first : seen + 1], first)
        return [self.slides[index].mark if index in self.slides else None for index, step in steps if step.is_graded]

    @property
    def score(self) -> str:
        if not (marks := self.marks):
            return ""
        skipped = f", {marks.count(None)} skipped" * (None in marks)
        return f"{marks.count(True)} of {len(marks)} right{skipped}"
