"""Run a vignette, and write its page and figures: python tools/render_vignette.py VIGNETTE FOLDER"""

import contextlib
import io
import sys
from pathlib import Path
from unittest import mock

import jupytext
from matplotlib import pyplot


def render(vignette, folder):
    namespace, parts, figures = {"__name__": "__main__"}, [], []

    def show():
        for number in pyplot.get_fignums():
            figures.append(f"{vignette.stem}-{len(figures) + 1}.png")
            pyplot.figure(number).savefig(folder / figures[-1], dpi=100, bbox_inches="tight")
        pyplot.close("all")

    for number, cell in enumerate(jupytext.read(vignette, fmt="py:percent").cells, 1):
        if cell.cell_type == "markdown":
            parts.append(cell.source)
            continue
        earlier = len(figures)
        with contextlib.redirect_stdout(io.StringIO()) as output, mock.patch.object(pyplot, "show", show):
            exec(compile(cell.source, f"<cell {number} of {vignette.name}>", "exec"), namespace)
        parts.append(f"```python\n{cell.source}\n```")
        if printed := output.getvalue().strip("\n"):
            parts.append(f"```{{.text .output}}\n{printed}\n```")
        parts += [f"![The figure that the code above draws]({name})" for name in figures[earlier:]]
    parts.append(f"This page is the output of `python vignettes/{vignette.name}`.")
    (folder / f"{vignette.stem}.md").write_text("\n\n".join(parts), encoding="utf-8")


if __name__ == "__main__":
    pyplot.switch_backend("Agg")
    render(*map(Path, sys.argv[1:]))
