"""MkDocs hooks that make the manual's generated parts.

They run the vignettes, gather every page's differences from R, and list the public names.
"""

import functools
import inspect
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from mkdocs.structure.files import File

import survformula as sf

ROOT = Path(__file__).parents[1]
NOTICE = "survformula/datasets/data/NOTICE.md"
DIFFERENCES = re.compile(r"^## Differences from R\n(.*?)(?=^## |\Z)", re.MULTILINE | re.DOTALL)


@functools.cache  # `mkdocs serve` runs a vignette again only when it is `modified`
def run_vignette(path, modified):
    """A vignette's page and figures, by address. It gets a fresh process, in which a warning is an error."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-W", "error", ROOT / "tools" / "render_vignette.py", path, folder]
        subprocess.run(command, check=True)
        return {f"vignettes/{file.name}": file.read_bytes() for file in Path(folder).iterdir()}


def differences(files):
    """Each page's section of that name, under the page's title."""
    sections = []
    for file in files.documentation_pages():
        if found := DIFFERENCES.search(file.content_string):
            title = file.content_string.partition("\n")[0].removeprefix("# ")
            body = found[1].replace("](#", f"]({file.src_uri}#")
            sections.append(f"## [{title}]({file.src_uri})\n{body}")
    return "\n".join(sorted(sections, key=lambda section: section.replace("[The ", "[").lower()))


def result_classes(objects):
    """The classes of `api` that these functions return, then those that their methods return."""
    found, queue = [], list(objects)
    while queue:
        one = inspect.unwrap(queue.pop(0))
        if inspect.isclass(one):
            queue += [value for name, value in inspect.getmembers(one, inspect.isfunction) if name[0] != "_"]
            continue
        for name in re.findall(r"\w+", str(one.__annotations__.get("return", ""))):
            result = one.__globals__.get(name)
            ours = inspect.isclass(result) and result.__module__.startswith("survformula.api.")
            if ours and result not in found:
                queue.append(result)
                found.append(result)
    return sorted(found, key=lambda result: result.__name__)


def reference():
    """A directive of mkdocstrings for every public name, and for every kind of result."""
    public = [getattr(sf, name) for name in sf.__all__]
    functions = [one for one in public if callable(one) and not inspect.isclass(one)]
    results = result_classes(functions)
    groups = {
        "Functions": functions,
        "Results": results,
        "Errors and your own terms": [one for one in public if inspect.isclass(one) and one not in results],
    }
    lines = []
    for title, members in groups.items():
        lines += [f"## {title}", *(f"::: {one.__module__}.{one.__name__}" for one in members)]
    for module in filter(inspect.ismodule, public):
        lines += [f"## `{module.__name__}`", *(f"::: {module.__name__}.{name}" for name in module.__all__)]
    return "\n\n".join(lines)


def on_files(files, config):
    made = {"notice.md": (ROOT / NOTICE).read_text(encoding="utf-8")}
    for path in sorted((ROOT / "vignettes").glob("*.py")):
        made |= run_vignette(path, path.stat().st_mtime)
    for address, content in made.items():
        files.append(File.generated(config, address, content=content))
    return files


def on_page_markdown(markdown, page, config, files):
    if page.file.src_uri == "differences.md":
        markdown += "\n" + differences(files)
    elif page.file.src_uri == "api.md":
        markdown += "\n" + reference()
    # The pages link to files of the repository, which are pages of their own in the site.
    markdown = re.sub(r"\]\(\.\./(vignettes/\w+)\.py\)", r"](\1.md)", markdown)
    return markdown.replace(f"](../{NOTICE})", "](notice.md)")
