"""`tinygrad-mlp workshop` and `check`: build your own engine, and have it judged."""

import json
from argparse import Namespace

from .. import workshop


def run(options: Namespace) -> int:
    if options.command == "workshop":
        file = workshop.create(options.folder, options.solved)
        advice = "Check it" if options.solved else "Open it, write step 1, and check it"
        print(f'Wrote {file}. {advice} with:\n    tinygrad-mlp check "{options.folder}"')
        return 0
    report = workshop.check(options.folder, grade=options.json)
    print(json.dumps(report.to_dict(), indent=2) if options.json else report)
    return 0 if report.passed else 1
