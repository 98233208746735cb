"""Keeps a process from running stale code, and waits for it to import a test runner."""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType

STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep


def is_installed(path: str) -> bool:
    return path.startswith(STANDARD_LIBRARY) or "site-packages" in path or "dist-packages" in path


def ignore_project_bytecode() -> None:
    """Python trusts a .pyc while the source keeps its size and its time in whole seconds."""
    read = SourceFileLoader.get_data

    def get_data(self: SourceFileLoader, path: str) -> bytes:
        if str(path).endswith(".pyc") and not is_installed(str(self.path)):
            raise FileNotFoundError(path)
        return read(self, path)

    setattr(SourceFileLoader, "get_data", get_data)


def ignore_rewritten_bytecode(rewrite: ModuleType) -> None:
    """pytest has a cache of its own, with the same flaw."""
    read = rewrite._read_pyc
    setattr(rewrite, "_read_pyc", lambda path, *rest: read(path, *rest) if is_installed(str(path)) else None)


def add_pytest_plugin(config: ModuleType) -> None:
    """Naming it in PYTEST_PLUGINS would break each pytest that is started with another PYTHONPATH."""
    setattr(config, "default_plugins", (*config.default_plugins, "greenlight_pytest"))


def in_copy(path: str) -> str:
    """An editable install points at the original project."""
    original, real = os.environ["GREENLIGHT_ORIGINAL_ROOT"], os.path.realpath(path)
    if not os.path.normcase(real + os.sep).startswith(os.path.normcase(original + os.sep)):
        return path
    moved = os.environ["GREENLIGHT_COPY_ROOT"] + real[len(original) :]
    return moved if os.path.exists(moved) else path


def find_in_copy(finder: object) -> None:
    """Some editable installs leave sys.path alone, and add a finder."""
    find = getattr(finder, "find_spec")

    def find_spec(name: str, *rest: object, **named: object) -> ModuleSpec | None:
        spec = find(name, *rest, **named)
        if spec and spec.has_location and in_copy(spec.origin) != spec.origin:
            return spec_from_file_location(name, in_copy(spec.origin))
        return spec

    setattr(finder, "find_spec", find_spec)


def import_from_copy() -> None:
    sys.path[:] = map(in_copy, sys.path)
    for finder in sys.meta_path:
        if not finder.__module__.startswith("_frozen_importlib"):
            with suppress(AttributeError):
                find_in_copy(finder)


def listen_to_unittest(_: ModuleType) -> None:
    __import__("greenlight_unittest")


AFTER_IMPORT = {
    "_pytest.assertion.rewrite": ignore_rewritten_bytecode,
    "_pytest.config": add_pytest_plugin,
    "unittest": listen_to_unittest,
}


class RunnerFinder:
    @staticmethod
    def find_spec(name: str, path: list[str] | None = None, target: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name in AFTER_IMPORT else None
        if spec is None or not isinstance(spec.loader, SourceFileLoader):
            return None
        execute = spec.loader.exec_module

        def exec_module(module: ModuleType) -> None:
            execute(module)
            AFTER_IMPORT[name](module)

        setattr(spec.loader, "exec_module", exec_module)
        return spec


ignore_project_bytecode()
# A .pth file may have imported it already.
if "unittest" in sys.modules:
    listen_to_unittest(sys.modules["unittest"])
if "GREENLIGHT_ORIGINAL_ROOT" in os.environ:
    # Only here, so that no other run pays for them.
    from contextlib import suppress
    from importlib.util import spec_from_file_location

    import_from_copy()
sys.meta_path.insert(0, RunnerFinder)  # type: ignore[arg-type]
# Last, so that they hide nothing.
sys.path.extend(filter(None, os.environ.get("GREENLIGHT_SOURCE_FOLDERS", "").split(os.pathsep)))
