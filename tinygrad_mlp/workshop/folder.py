"""The learner's folder, and the blank that is made from the solution."""

import ast
import os
from pathlib import Path

from ..files import write_atomically

HANDOUT = Path(__file__).with_name("handout")
ENGINE, EXPERIMENT, PICTURE = "autodiff.py", "experiment.py", "wrong-edge.svg"


def blank(solution: str) -> str:
    """Empty each function whose docstring begins with "Step", but for lines marked as given."""
    lines = solution.splitlines(keepends=True)
    functions = [n for n in ast.walk(ast.parse(solution)) if isinstance(n, ast.FunctionDef)]
    for function in sorted(functions, key=lambda function: -function.lineno):
        step = (ast.get_docstring(function) or "").partition(".")[0]
        if step.startswith("Step "):
            first = next(s for s in function.body[1:] if "# given" not in lines[s.lineno - 1])
            stub = f'{" " * first.col_offset}raise NotImplementedError("{step.lower()}")\n'
            lines[first.lineno - 1 : function.end_lineno] = [stub]
    return "".join(lines)


def create(folder: str | os.PathLike[str], solved: bool = False) -> Path:
    """Write `autodiff.py`, blank or solved, and give its path. No file is ever replaced."""
    folder = Path(folder).expanduser()
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"{folder} is a file. Name a folder for the workshop.")
    if os.path.lexists(folder / ENGINE):
        raise FileExistsError(
            f"{folder / ENGINE} already exists, and was left as it is. Name another folder."
        )
    folder.mkdir(parents=True, exist_ok=True)
    if not os.path.lexists(folder / EXPERIMENT):
        write_atomically(folder / EXPERIMENT, (HANDOUT / EXPERIMENT).read_bytes())
    solution = (HANDOUT / ENGINE).read_text("utf-8")
    write_atomically(folder / ENGINE, (solution if solved else blank(solution)).encode())
    return folder / ENGINE
