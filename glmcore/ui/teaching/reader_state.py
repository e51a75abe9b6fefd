"""What a visitor has done on the Learn pages. It is kept in their workspace, so it outlasts a reload."""

from dataclasses import dataclass, field

from glmcore.ui.session.workspace import workspace
from glmcore.ui.teaching.open_lesson import OpenLesson
from glmcore.ui.teaching.reader_progress import ReaderProgress


@dataclass
class ReaderState:
    files: dict[str, OpenLesson] = field(default_factory=dict)  # the walkthrough and the quiz that were opened
    progress: dict[str, ReaderProgress] = field(default_factory=dict)  # by the lesson's key
    rounds: dict[str, int] = field(default_factory=dict)  # by the game's view

    def progress_in(self, open_lesson: OpenLesson) -> ReaderProgress:
        return self.progress.setdefault(open_lesson.key, ReaderProgress(open_lesson))

    def keep_file(self, kind: str, open_lesson: OpenLesson) -> None:
        if earlier := self.files.get(kind):
            self.progress.pop(earlier.key, None)
        self.files[kind] = open_lesson

    @property
    def has_work(self) -> bool:
        return bool(self.files) or any(each.has_answered for each in list(self.progress.values()))

    def copy(self) -> "ReaderState":
        progress = {key: each.copy() for key, each in self.progress.items()}
        return ReaderState(dict(self.files), progress, dict(self.rounds))

    def drop_caches(self) -> None:
        for open_lesson in list(self.files.values()):
            open_lesson.drop_tables()
        for progress in list(self.progress.values()):
            for slide in list(progress.slides.values()):
                slide.own = None  # it is looked up whenever the step is drawn


def reader_state() -> ReaderState:
    work = workspace()
    if not isinstance(work.learning, ReaderState):
        work.learning = ReaderState()
    return work.learning
