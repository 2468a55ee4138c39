"""The folder that a run writes into. Nothing that is already there is ever replaced."""

import os
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from ..files import check_writable

INTERRUPTED = 130  # the shell's exit status for Ctrl-C
RUNS = Path("runs")
MODEL, METRICS, REPORT = "model.safetensors", "metrics.json", "report.html"


class Output:
    """Checks the place before the work starts, and makes the folder once there is a result."""

    def __init__(self, folder: Path | None, name: str, files: Sequence[str]) -> None:
        self.folder, self.name, self.files = folder, name, files
        if folder is not None and (taken := self._taken(folder)):
            raise FileExistsError(
                f"{taken[0]} already exists. Choose another --out, or delete the earlier run."
            )
        place = (folder or RUNS).absolute()
        nearest = next(filter(os.path.lexists, [place, *place.parents]), place)
        try:
            check_writable(nearest)
        except OSError:
            cause = "cannot be written to" if nearest.is_dir() else "is not a folder"
            raise OSError(f"{nearest} {cause}. Choose another place with --out.") from None

    def _taken(self, folder: Path) -> list[Path]:
        return [folder / file for file in self.files if os.path.lexists(folder / file)]

    def create(self) -> Path:
        """The folder asked for or, if another run has filled it meanwhile, a new one inside it."""
        parent = self.folder or RUNS
        parent.mkdir(parents=True, exist_ok=True)
        if self.folder is not None and not self._taken(parent):
            return parent
        for number in count(1):
            try:
                (folder := parent / f"{self.name}-{number}").mkdir()
                break
            except FileExistsError:
                continue
        return folder
