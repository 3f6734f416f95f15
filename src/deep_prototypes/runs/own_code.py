"""A user's head, trunk or loss, named as `module:name`. Finding and hashing it executes nothing."""

import ast
import hashlib
import importlib
import re
import sys
from collections.abc import Iterator, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from deep_prototypes.errors import InputError

if TYPE_CHECKING:
    from deep_prototypes.runs.config import RunConfig

_MODULE_AND_NAME = re.compile(r"\w+(\.\w+)*:\w+")
# As for the built-in heads, a run records the versions of these, and an upgrade leaves it valid.
VERSIONED = ("keras", "deep_prototypes")

type Sources = dict[str, bytes]  # by their paths from the folder that they are imported from


def _top_module(name: str) -> str:
    return re.split(r"[.:/]", name)[0]


def _locations(spec: ModuleSpec) -> list[Path]:
    return [Path(place) for place in spec.submodule_search_locations or [str(spec.origin)]]


def _read(spec: ModuleSpec) -> Sources:
    """A module's file or a package's Python files, with the line ends that git may have changed undone."""
    return {
        file.relative_to(place.parent).as_posix(): file.read_bytes().replace(b"\r\n", b"\n")
        for place in _locations(spec)
        for file in (place, *place.rglob("*.py"))
        if file.is_file()
    }


def _imports(sources: Sources) -> Iterator[str]:
    for name, source in sources.items():
        try:
            tree = ast.parse(source) if name.endswith(".py") else ast.parse("")
        except SyntaxError as error:
            raise InputError(f"{name}, line {error.lineno}, is not valid Python: {error.msg}.") from None
        for node in ast.walk(tree):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield str(node.module)


def _beside(modules: Sequence[str], folders: Sequence[Path]) -> Sources:
    """Those of `modules` that lie in `folders`, and all that they import from there."""
    importlib.invalidate_caches()
    found: Sources = {}
    waiting = [_top_module(module) for module in modules]
    for module in waiting:
        spec = PathFinder.find_spec(module, [*map(str, folders), *sys.path])
        if spec and module not in VERSIONED and _locations(spec)[0].parent in folders:
            if module in sys.stdlib_module_names:
                raise InputError(f"{_locations(spec)[0]} has the name of one of Python's modules. Rename it.")
            found |= (files := _read(spec))
            waiting += sorted({_top_module(name) for name in _imports(files)} - set(waiting))
    return found


def fingerprint(reference: str, folders: Sequence[Path]) -> str:
    """A hash of the code behind `reference`, from `folders` or else from the environment."""
    if not _MODULE_AND_NAME.fullmatch(reference) or ".py:" in reference:
        raise InputError(f"Cannot read {reference!r}. Write my_file:Name for Name in my_file.py.")
    module, found = _top_module(reference), _beside([reference], folders)
    if not found and module not in VERSIONED:
        spec = None if module == "__main__" else find_spec(module)
        if not (spec and (found := _read(spec))):
            raise InputError(f"{reference} needs {module}.py beside the study file, or {module} installed.")
    return hashlib.sha256(repr(sorted(found.items())).encode()).hexdigest()


def sources(config: RunConfig) -> Sources:
    """The files beside its study that a run needs. Installed code is not among them."""
    return _beside(list(config.references.values()), config.code_folders)


def imported(config: RunConfig) -> dict[str, Any]:
    """Execute a run's own code, and return its `head`, `trunk` and `loss`: those of them that it has."""
    for setting, reference in config.references.items():
        if fingerprint(reference, config.code_folders) != config.code[setting]:
            raise InputError(f"The code of {reference} has changed since this run was set up.")
    # A notebook's kernel may hold an earlier version, which the fingerprint would not describe.
    beside = {_top_module(name) for name in sources(config)}
    for name in [name for name in sys.modules if _top_module(name) in beside]:
        del sys.modules[name]
    if beside:
        sys.path[:] = dict.fromkeys([*map(str, config.code_folders), *sys.path])
    return {setting: _import(reference) for setting, reference in config.references.items()}


def modules(config: RunConfig) -> list[ModuleType]:
    """Execute a run's own code, and return the modules in which a saved model's classes may be."""
    imported(config)
    tops = {_top_module(name) for name in (*sources(config), *config.references.values())} - set(VERSIONED)
    return [module for name, module in sys.modules.items() if _top_module(name) in tops]


def _import(reference: str) -> Any:
    module, name = reference.split(":")
    # Cached bytecode would hide an edit that keeps a file's size and second.
    before, sys.dont_write_bytecode = sys.dont_write_bytecode, True
    try:
        return getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError) as error:
        raise InputError(f"Cannot import {reference}: {error}.") from error
    finally:
        sys.dont_write_bytecode = before
