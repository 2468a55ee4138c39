"""The learner's file as text: its functions, and excerpts with one line marked."""

import ast
from importlib.util import decode_source
from pathlib import Path

MOST_LINES = 24


class Listing:
    def __init__(self, file: Path) -> None:
        self.source = decode_source(file.read_bytes())
        self.lines = self.source.split("\n")
        self.functions: dict[str, ast.FunctionDef] = {}
        for node in ast.parse(self.source, str(file)).body:
            owner = f"{node.name}." if isinstance(node, ast.ClassDef) else ""
            for inner in node.body if isinstance(node, ast.ClassDef) else [node]:
                if isinstance(inner, ast.FunctionDef):
                    self.functions[owner + inner.name] = inner

    def span(self, name: str) -> range:
        """The line numbers of a function, such as "relu" or "SGD.step", if the file has it."""
        return _span(self.functions[name]) if name in self.functions else range(0)

    def excerpt(self, line: int, docstring: bool = False) -> str:
        """The function around a line."""
        shown = [line]
        for function in self.functions.values():
            if line in _span(function):
                hide = ast.get_docstring(function) and not docstring
                hidden = _span(function.body[0]) if hide else range(0)
                shown = [n for n in _span(function) if n not in hidden or n == line]
        nearest = sorted(shown, key=lambda n: abs(n - line))[:MOST_LINES]
        return "\n".join(numbered(n, self.lines[n - 1], n == line) for n in sorted(nearest))


def numbered(number: int, text: str, marked: bool) -> str:
    return f"{'>' if marked else ' '} {number:>4} | {text[:200]}".rstrip()


def _span(node: ast.stmt) -> range:
    return range(node.lineno, (node.end_lineno or node.lineno) + 1)
