"""From DOT text to a picture, by the Graphviz inside pygraphviz or else by the system's `dot`."""

import contextlib
import math
import os
import re
import threading
from collections.abc import Collection
from functools import cache
from pathlib import Path
from typing import Any

import graphviz

from ...files import write_atomically

SUFFIXES = (".svg", ".png", ".pdf", ".dot", ".gv")
_ONE_AT_A_TIME = threading.Lock()  # Graphviz keeps its state in globals
_SVG_TEXT = re.compile(r"<text ([^>]*)>([^<]+)</text>")


class GraphvizMissing(OSError):
    """Neither pygraphviz nor the `dot` program is installed."""


def checked_suffix(path: str | os.PathLike[str], allowed: Collection[str] = SUFFIXES) -> str:
    """The end of the file's name, which chooses its format."""
    suffix = Path(path).suffix.lower()
    if suffix not in allowed:
        raise ValueError(f"Cannot write {path}: end its name with one of {', '.join(allowed)}.")
    return suffix


def save(source: str, path: str | os.PathLike[str]) -> None:
    """Write a DOT graph to a file, whose name ends in .svg, .png, .pdf or .dot."""
    format = checked_suffix(path)[1:]
    write_atomically(path, source.encode() if format in ("dot", "gv") else render(source, format))


def render(source: str, format: str, engine: str = "dot") -> bytes:
    """A DOT graph as the bytes of a file in one of Graphviz's formats."""
    if format == "png":
        # Put first, so that a resolution set on the graph wins.
        source = source.replace("{", f"{{ dpi={_resolution(source, engine):.1f};", 1)
    picture = _run(source, format, engine)
    return _with_text_widths(picture.decode()).encode() if format == "svg" else picture


def _run(source: str, format: str, engine: str = "dot") -> bytes:
    try:
        import pygraphviz
    except ImportError:
        return _run_program(source, format, engine)
    with _ONE_AT_A_TIME:
        _load_fonts(pygraphviz)
        return bytes(pygraphviz.AGraph(string=source).draw(format=format, prog=engine))


def _run_program(source: str, format: str, engine: str) -> bytes:
    try:
        return bytes(graphviz.pipe(engine, format, source.encode(), quiet=True))
    except graphviz.ExecutableNotFound:
        raise GraphvizMissing(
            "Drawing a graph needs Graphviz. Run `pip install pygraphviz`, or install the program "
            "from https://graphviz.org/download/ and put its `dot` on PATH."
        ) from None


@cache
def _load_fonts(pygraphviz: Any) -> None:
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
    width, height = (float(x) + 1 for x in _run(source, "plain", engine).split(None, 4)[2:4])
    return min(144, math.sqrt(50e6 / (width * height)), 32_000 / max(width, height))


def _with_text_widths(svg: str) -> str:
    """Hold each text to the width that Graphviz made room for, whatever font the viewer has."""
    labels = list({_as_label(text) for text in _SVG_TEXT.finditer(svg)})
    points = {}
    for start in range(0, len(labels), 1000):  # pygraphviz warns of any larger graph
        nodes = "".join(f"{i} [label={x}];" for i, x in enumerate(labels[start : start + 1000]))
        measured = _run(f"digraph {{ node [shape=plain]; {nodes} }}", "plain")
        for index, inches in re.findall(rb"^node (\d+) \S+ \S+ (\S+)", measured, re.MULTILINE):
            points[labels[start + int(index)]] = 72 * float(inches)

    def held(text: re.Match[str]) -> str:
        width = f'textLength="{points[_as_label(text)]:.1f}" lengthAdjust="spacingAndGlyphs"'
        return f"<text {text[1]} {width}>{text[2]}</text>"

    return _SVG_TEXT.sub(held, svg)


def _as_label(text: re.Match[str]) -> str:
    """A text of the SVG, as Graphviz's markup again."""
    font, words = dict(re.findall(r'font-(\w+)="([^"]*)"', text[1])), text[2].replace("\\", "\\\\")
    words = f"<b>{words}</b>" if "weight" in font else words
    return f'<<font face="{font["family"]}" point-size="{font["size"]}">{words}</font>>'


class Picture(graphviz.Digraph):  # type: ignore[misc]
    """A Digraph that needs no `dot` program. `view` and Jupyter go through these two methods."""

    def pipe(
        self,
        format: str | None = None,
        *,
        engine: str | None = None,
        encoding: str | None = None,
        quiet: bool = False,
    ) -> Any:
        """The picture as bytes, or with an `encoding` as text."""
        picture = render(self.source, (format or self.format).lower(), engine or self.engine)
        return picture if encoding is None else picture.decode(encoding)

    def render(
        self,
        filename: str | os.PathLike[str] | None = None,
        directory: str | os.PathLike[str] | None = None,
        view: bool = False,
        cleanup: bool = False,
        format: str | None = None,
        *,
        outfile: str | os.PathLike[str] | None = None,
        engine: str | None = None,
        quiet: bool = False,
        quiet_view: bool = False,
    ) -> str:
        """Save the DOT source and the picture, as Digraph does, and return the picture's path."""
        if outfile is not None:
            outfile = Path(self.directory, outfile) if directory is None else Path(outfile)
            format, filename = format or outfile.suffix[1:], filename or outfile.with_suffix(".gv")
        picture = self.pipe(format, engine=engine)
        source = self.save(filename, directory=directory)
        target = os.fspath(outfile or f"{source}.{format or self.format}")
        write_atomically(target, picture)
        if cleanup and not os.path.samefile(source, target):
            os.remove(source)
        if view or quiet_view:
            graphviz.view(target, quiet=quiet_view)
        return target
