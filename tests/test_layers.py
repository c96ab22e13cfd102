"""Imports run one way, as docs/architecture.md says. Those inside functions count too."""

import ast
import graphlib
from pathlib import Path

import pytest

import survformula

PACKAGE = Path(survformula.__file__).parent
# Each may import itself and the layers on earlier lines.
LAYERS = [
    ["errors", "arrays", "caching"],
    ["bases", "engine"],
    ["formula"],
    ["terms", "ped", "simulation"],
    ["design", "transforms", "datasets"],
    ["models"],
    ["analysis"],
    ["report"],
    ["api"],
]
HEIGHTS = {name: height for height, names in enumerate(LAYERS) for name in names}
FILES = {
    ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
}


def layer(module):
    return module.split(".")[1]


def imported(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{path} has a relative import"
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in FILES else node.module for name in names)


@pytest.fixture(scope="module")
def imports():
    return {module: set(imported(path)) for module, path in FILES.items() if module != "survformula"}


def test_no_module_imports_from_above_or_beside_its_layer(imports):
    assert {layer(module) for module in imports} == set(HEIGHTS)
    wrong = [
        f"{module} imports {other}"
        for module, others in imports.items()
        for other in others & set(FILES)
        if other == "survformula"
        or (layer(other) != layer(module) and HEIGHTS[layer(other)] >= HEIGHTS[layer(module)])
    ]
    assert not wrong


def test_there_is_no_cycle_within_a_layer(imports):
    assert set(graphlib.TopologicalSorter(imports).static_order()) >= set(imports)


@pytest.mark.parametrize(
    ("library", "lowest"), [("pandas", "formula"), ("formulaic", "formula"), ("matplotlib", "report")]
)
def test_a_library_stays_out_of_the_layers_below(imports, library, lowest):
    users = [module for module, others in imports.items() if library in {o.split(".")[0] for o in others}]
    assert users
    assert not [module for module in users if HEIGHTS[layer(module)] < HEIGHTS[lowest]]
