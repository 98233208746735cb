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


def import_from_copy(original: str, copy: str) -> None:
    """An editable install points at the original project."""
    for index, entry in enumerate(sys.path):
        real = os.path.realpath(entry)
        if os.path.normcase(real + os.sep).startswith(os.path.normcase(original + os.sep)):
            moved = copy + real[len(original) :]
            if not is_installed(real + os.sep) and os.path.exists(moved):
                sys.path[index] = moved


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
sys.meta_path.insert(0, RunnerFinder)  # type: ignore[arg-type]
if "GREENLIGHT_ORIGINAL_ROOT" in os.environ:
    import_from_copy(os.environ["GREENLIGHT_ORIGINAL_ROOT"], os.environ["GREENLIGHT_COPY_ROOT"])
# Last, so that they hide nothing.
sys.path.extend(filter(None, os.environ.get("GREENLIGHT_SOURCE_FOLDERS", "").split(os.pathsep)))
