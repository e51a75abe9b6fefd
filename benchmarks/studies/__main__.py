"""Reply to each question as the study's author would, follow the first button, and judge where that ends.

cd benchmarks/studies && Rscript make.R && cd ../.. && python -m benchmarks.studies [--match REGEX] [--show]
"""

import argparse
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path

import glmcore
from benchmarks.studies.author import Author, Case
from benchmarks.studies.referee import objections
from benchmarks.textbook import MOST_PRESSES, Step, show
from glmcore.diagnosis import findings

HERE = Path(__file__).parent


def path(case: Case, author: Author) -> Iterator[Step]:
    """Each model with its first finding. One step longer than is allowed, if the advice has no end."""
    spec = glmcore.ModelSpec(case["formula"], case.get("family", "gaussian"))
    study = glmcore.Study(effects=[effect["column"] for effect in case["signs"]])
    for _ in range(MOST_PRESSES + 2):
        model = spec.fit(author.table)
        while asked := glmcore.questions(model, study, most=1):
            study = author.reply(asked[0], study)
        yield model, (first := findings(model, brief=True, study=study)[0])
        if first.status in ("ok", "remark") or not first.remedies or not model.converged:
            return
        spec = first.remedies[0].spec


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--match", default="")
    parser.add_argument("--show", action="store_true", help="each reply, model and verdict")
    parser.add_argument("--folder", type=Path, default=HERE, help="that holds cases.toml and data/")
    options = parser.parse_args()
    sound, replies = [], 0
    for name, case in tomllib.loads((options.folder / "cases.toml").read_text("utf-8")).items():
        if not re.search(options.match, name):
            continue
        author = Author(case, glmcore.read_table(options.folder / "data" / f"{case['data']}.csv"))
        found = list(objections(case, author, steps := list(path(case, author))))
        sound.append(not found)
        replies += len(author.replies)
        if found or options.show:
            print(f"{name}: {'; '.join(found) or 'sound'}")
        if options.show:
            print(*(f"    {line}\n" for line in author.replies), sep="", end="")
            show(steps)
    print(f"{sum(sound)} of {len(sound)} end soundly, at {replies / len(sound):.2f} questions a study")


if __name__ == "__main__":
    main()
