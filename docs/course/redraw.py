"""Run the code of each page in images/, where it saves the page's pictures."""

import contextlib
import re
from pathlib import Path

HERE = Path(__file__).resolve().parent


def code_of(page):
    return "\n".join(re.findall(r"```python\n(.*?)```", page.read_text("utf-8"), re.DOTALL))


if __name__ == "__main__":
    with contextlib.chdir(HERE / "images"):
        for page in sorted(HERE.glob("*.md")):
            exec(code_of(page), {"__name__": "__main__"})
