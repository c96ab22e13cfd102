"""Draw the README's figure by running its example: python tools/readme_figure.py"""

import re
from pathlib import Path

from matplotlib import pyplot

ROOT = Path(__file__).parents[1]

example = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(encoding="utf-8"), re.DOTALL)[1]
exec(example, {})
pyplot.savefig(ROOT / "docs" / "example.png", dpi=90, bbox_inches="tight")
