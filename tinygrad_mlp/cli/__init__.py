"""The `tinygrad-mlp` command."""

import io
import sys
from collections.abc import Sequence

from .options import parse
from .output import INTERRUPTED


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and give its exit status. A failure is one line on stderr."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a path may not fit the console
    options = parse(argv)
    try:
        if options.command == "train":
            from .train import run
        elif options.command == "predict":
            from .predict import run
        elif options.command == "run":
            from .run import run
        elif options.command in ("workshop", "check"):
            from .workshop import run
        else:
            from .explain import run
        return run(options)
    except KeyboardInterrupt:
        print("tinygrad-mlp: interrupted", file=sys.stderr)
        return INTERRUPTED
    except MemoryError:
        problem = "Out of memory. Lower --hidden, --batch-size or --train-size."
    except (OSError, ValueError, FloatingPointError) as error:
        problem = " ".join(str(error).splitlines())
    print(f"tinygrad-mlp: error: {problem}", file=sys.stderr)
    return 1
