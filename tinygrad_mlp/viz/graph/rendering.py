"""A Digraph that needs no `dot` program: pygraphviz's wheels carry the layout engine."""

import contextlib
import math
import os
import threading
from collections.abc import Collection, Iterable
from functools import cache
from pathlib import Path
from typing import Any

import graphviz
import pygraphviz

from ...files import write_atomically

_ONE_AT_A_TIME = threading.Lock()  # Graphviz keeps its state in globals


def checked_suffix(path: str | os.PathLike[str], allowed: Collection[str]) -> str:
    suffix = Path(path).suffix.lower()
    if suffix not in allowed:
        raise ValueError(f"Cannot write {path}: end its name with one of {', '.join(allowed)}.")
    return suffix


def lay_out(source: str, engine: str, format: str) -> bytes:
    with _ONE_AT_A_TIME:
        _load_fonts()
        return bytes(pygraphviz.AGraph(string=source).draw(format=format, prog=engine))


@cache
def _load_fonts() -> None:
    """The wheel's Fontconfig prints a warning, once, for each newer setting on the system."""
    with contextlib.suppress(OSError), open(os.devnull, "wb") as nowhere:
        stderr = os.dup(2)
        os.dup2(nowhere.fileno(), 2)
        try:
            pygraphviz.AGraph(string="digraph { a }").draw(format="svg", prog="dot")
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)


def _resolution(source: str, engine: str) -> float:
    """Dots an inch: sharp, but within 50 million pixels and the longest side that Cairo takes."""
    width, height = (float(x) + 1 for x in lay_out(source, engine, "plain").split(None, 4)[2:4])
    return min(144, math.sqrt(50e6 / (width * height)), 32_000 / max(width, height))


class Picture(graphviz.Digraph):  # type: ignore[misc]
    """`pipe`, `render`, `view` and display in Jupyter all end in the three methods below."""

    def _pipe_lines(self, engine: str, format: str, lines: Iterable[str], **options: Any) -> bytes:
        source = "".join(lines)
        if format == "png":
            # Put first, so that a resolution set on the graph wins.
            source = source.replace("{", f"{{ dpi={_resolution(source, engine):.1f};", 1)
        parts = format, options.get("renderer"), options.get("formatter")
        if options.get("neato_no_op"):
            engine = f"nop{int(options['neato_no_op'])}"
        return lay_out(source, engine, ":".join(filter(None, parts)))

    def _pipe_lines_string(self, *arguments: Any, encoding: str, **options: Any) -> str:
        return self._pipe_lines(*arguments, **options).decode(encoding)

    def _render(self, engine: str, format: str, filepath: str, **options: Any) -> str:
        target = Path(options["outfile"] or f"{filepath}.{format}")
        if options["raise_if_result_exists"] and target.exists():
            raise graphviz.FileExistsError(f"output file exists: {os.fspath(target)!r}")
        if target.resolve() == Path(filepath).resolve() and not options["overwrite_filepath"]:
            raise ValueError(f"{target} would replace the DOT source. Give it another name.")
        write_atomically(target, self._pipe_lines(engine, format, self, **options))
        return os.fspath(target)
