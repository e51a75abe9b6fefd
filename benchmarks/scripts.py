"""Run the exported R and Python scripts of random models, and list any that fail or depart from the page.

Run: python -m benchmarks.scripts [MODELS [SEED [FAMILY ...]]]
"""

import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "tests"))

from sweep import faults, sample

from glmcore.families import FAMILIES

BATCH = 50

if __name__ == "__main__":
    size, seed = [*map(int, sys.argv[1:3]), *[400, 1][len(sys.argv) - 1 :]]
    analyses, total = list(sample(size, seed, sys.argv[3:] or list(FAMILIES)).items()), 0
    for start in range(0, len(analyses), BATCH):
        with tempfile.TemporaryDirectory() as folder:
            for (spec, ending), fault in faults(dict(analyses[start : start + BATCH]), Path(folder)).items():
                total += 1
                print(ending, *(value for value in asdict(spec).values() if value), sep=" | ", end=f"\n    {fault}\n")
    print(f"{2 * len(analyses) - total} of {2 * len(analyses)} scripts print the page's numbers")
    sys.exit(total > 0)
