"""Imports point one way, and the engine stays light."""

import ast
import re
import shutil
import subprocess
import sys
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import grimp

ROOT = Path(__file__).parent.parent
PACKAGE = ROOT / "glmcore"


def imports(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def layer(path):
    return path.relative_to(PACKAGE).parts[0].removesuffix(".py")


def test_only_the_ui_imports_streamlit():
    assert {
        layer(path) for path in PACKAGE.rglob("*.py") if any(name.startswith("streamlit") for name in imports(path))
    } == {"ui"}


def contract_holds(folder):
    code = "from importlinter.cli import lint_imports; raise SystemExit(lint_imports(no_cache=True))"
    return subprocess.run([sys.executable, "-c", code], cwd=folder, capture_output=True).returncode == 0


def test_the_contract_of_layers_holds_and_fails_on_an_upward_import(tmp_path):
    shutil.copytree(PACKAGE, tmp_path / "glmcore", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    assert contract_holds(tmp_path)
    (tmp_path / "glmcore" / "formula" / "upward.py").write_text("from glmcore.diagnosis import findings\n")
    assert not contract_holds(tmp_path)


def test_no_modules_import_each_other_in_a_circle():
    graph = grimp.build_graph("glmcore", cache_dir=None)
    order = TopologicalSorter({module: graph.find_modules_directly_imported_by(module) for module in graph.modules})
    assert set(order.static_order()) == graph.modules


def test_two_modules_reach_into_the_web_server():
    private = ("starlette", "streamlit.runtime", "streamlit.web")
    users = {path.name for path in PACKAGE.rglob("*.py") if any(name.startswith(private) for name in imports(path))}
    assert users == {"internals.py", "message_delivery.py"}


def test_importing_glmcore_loads_no_heavy_library():
    code = "import glmcore, sys; print([m for m in ('streamlit', 'altair', 'statsmodels') if m in sys.modules])"
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT, capture_output=True, text=True).stdout.strip() == "[]"


def test_nothing_is_evaluated():
    calls = (
        node.func
        for path in PACKAGE.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.Call)
    )
    found = [call for call in calls if getattr(call, "id", getattr(call, "attr", "")) in ("eval", "exec", "query")]
    assert [ast.unparse(call) for call in found] == ["spatial.KDTree(places).query"]  # which takes no text


def test_only_the_models_test_the_class_of_a_fit():
    kinds = r"(isinstance|type)\(.*\b(Glm|Joint|Mixed|Distributional)(Fit|Errors|Residuals|Submodels|Predictions)\b"
    assert {layer(path) for path in PACKAGE.rglob("*.py") if re.search(kinds, path.read_text("utf-8"))} == {"models"}


def test_no_two_classes_share_a_name():
    trees = (ast.parse(path.read_text("utf-8")) for path in PACKAGE.rglob("*.py"))
    names = Counter(node.name for tree in trees for node in ast.walk(tree) if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []


def test_every_page_enters_the_package_by_one_module():
    """Or the first visitors of a cold server, on different pages, deadlock on Python's import locks."""
    root = Path(__file__).parent.parent
    for path in [root / "app.py", *root.glob("pages/*.py")]:
        first = next(node for node in ast.parse(path.read_text("utf-8")).body if not isinstance(node, ast.Expr))
        assert ast.unparse(first) == "from glmcore.ui.app import shell", path.name
