"""`tinygrad-mlp run`: a PyTorch script with no edit, on this package."""

import os
import re
import sys
import traceback
from argparse import Namespace
from pathlib import Path
from types import ModuleType, TracebackType

from ..core.errors import OutOfScope
from .output import INTERRUPTED
from .stand_in import PACKAGE, ROOTS, StandIn, install

_HERE = Path(__file__).parent


def run(options: Namespace) -> int:
    """Run the script in this process as `python` would, and give its exit status."""
    script = Path(options.script[0]).expanduser()
    if script.suffix == ".ipynb":
        raise ValueError(f"{script} is a notebook. Export it as a Python script first.")
    if not script.is_file():
        raise FileNotFoundError(f"There is no file {script}. Name the script, as in train.py.")
    source, main = script.read_bytes(), ModuleType("__main__")
    main.__file__ = os.path.abspath(script)
    sys.modules["__main__"], sys.argv = main, options.script
    sys.path[:0] = str(script.resolve().parent), str(_HERE / "stand_ins")
    install()
    try:
        exec(compile(source, main.__file__, "exec"), vars(main))
    except (Exception, KeyboardInterrupt) as error:
        trace = error.__traceback__ and error.__traceback__.tb_next  # without this function
        if (lack := _what_we_lack(error)) and (frames := _users_frames(trace)):
            place = f"{frames[-1].filename}, line {frames[-1].lineno}"
            print(f"tinygrad-mlp: error: {place}, `{frames[-1].line}`: {lack}", file=sys.stderr)
        else:
            sys.excepthook(type(error), error.with_traceback(trace), trace)
        return INTERRUPTED if isinstance(error, KeyboardInterrupt) else 1
    return 0


def _what_we_lack(error: BaseException) -> str | None:
    """A sentence on the missing name, if that is what the error is about."""
    if isinstance(error, OutOfScope):
        return str(error)
    if isinstance(error, ImportError) and (error.name or "").partition(".")[0] in ROOTS:
        name = str(error.name)
        if wanted := re.match(r"cannot import name '(\w+)'", str(error)):
            try:
                getattr(sys.modules[name], wanted[1])
            except AttributeError as reason:  # which the import statement has swallowed
                return _what_we_lack(reason)
    elif isinstance(error, AttributeError) and isinstance(error.obj, StandIn):
        name = f"{error.obj.__name__}.{error.name}"
    elif isinstance(error, AttributeError) and error.name:
        kind = error.obj if isinstance(error.obj, type) else type(error.obj)
        if not kind.__module__.startswith(PACKAGE):
            return None
        name = f"{kind.__name__}.{error.name}"
    else:
        return None
    return f"{PACKAGE} has no {name}. The API reference lists what it has."


def _users_frames(trace: TracebackType | None) -> list[traceback.FrameSummary]:
    ours = str(_HERE.parent) + os.sep, "<frozen"
    return [f for f in traceback.extract_tb(trace) if not f.filename.startswith(ours)]
