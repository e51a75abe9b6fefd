"""Imports point one way, and the engine stays light."""

import ast
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent
PACKAGE = ROOT / "glmcore"
# Each layer may import those after it, and anything not named here.
LAYERS = ["cli", "ui", "lessons", "export", "charts", "explain", "diagnosis", "tables", "fitting"]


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


def test_no_layer_imports_one_above_it():
    upward = [
        (path.name, name)
        for path in PACKAGE.rglob("*.py")
        for name in imports(path)
        for above in (LAYERS[: LAYERS.index(layer(path))] if layer(path) in LAYERS else LAYERS[:5])
        if f"{name}.".startswith(f"glmcore.{above}.")
    ]
    assert upward == []


def test_one_module_reaches_into_the_web_server():
    private = ("starlette", "streamlit.runtime", "streamlit.web")
    users = {path.name for path in PACKAGE.rglob("*.py") if any(name.startswith(private) for name in imports(path))}
    assert users == {"internals.py"}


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
    assert not [call for call in calls if getattr(call, "id", getattr(call, "attr", "")) in ("eval", "exec", "query")]
