"""The Python side of runners/injected/contract.ts."""

from __future__ import annotations

import os
import time
import traceback
from functools import lru_cache
from json import dumps, loads
from typing import Any, Dict

STAGE_VARIABLE = "GREENLIGHT_TEST_STAGE"
NAME_SEPARATOR = " > "
MAX_CAUSES = 3
MAX_TEXT_CHARS = 20_000

Record = Dict[str, Any]

REQUEST: Record = loads(os.environ.get("GREENLIGHT_TEST_REQUEST", '{"paths": []}'))


@lru_cache(maxsize=None)
def real_path(path: str) -> str:
    return os.path.realpath(path)


def contains(folder: str, path: str) -> bool:
    return os.path.normcase(os.path.join(path, "")).startswith(os.path.normcase(os.path.join(folder, "")))


def is_requested(path: str) -> bool:
    """True also for the folders and packages on the way to what was asked for."""
    if os.path.basename(path) == "__init__.py":
        path = os.path.dirname(path)
    paths = REQUEST["paths"]
    return not paths or any(contains(wanted, path) or contains(path, wanted) for wanted in paths)


def has_requested_name(name: str) -> bool:
    """Takes a name as we report it, as the runners do, or that of a subtest."""
    wanted = REQUEST.get("name", "")
    spellings = (name.replace(NAME_SEPARATOR, separator) for separator in (NAME_SEPARATOR, " ", "::", "."))
    return any(wanted in spelling for spelling in spellings) or wanted.startswith(name + NAME_SEPARATOR)


def plain_error(message: str) -> Record:
    return {"message": message, "frames": []}


def describe(error: BaseException, causes: int = MAX_CAUSES) -> Record:
    """As a TestError."""
    places = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
    if isinstance(error, SyntaxError) and error.filename:
        places.append((error.filename, error.lineno or 1))
    frames = [{"path": real_path(path), "line": line} for path, line in places[::-1] if path[:1] != "<"]
    message = "".join(traceback.format_exception_only(type(error), error)).strip()
    inner = error.exceptions if type(error).__name__.endswith("ExceptionGroup") else [error.__cause__]  # type: ignore[attr-defined]
    for cause in inner if causes > 0 else []:
        if cause is not None:
            message += "\nCaused by " + describe(cause, causes - 1)["message"]
    return {"message": message, "frames": frames}


def joined(errors: list[Record], output: str) -> Record:
    """A test is reported once, however many of its subtests fail."""
    message = "\n".join(error["message"] for error in errors)
    return {"message": shortened(message), "frames": errors[0]["frames"], "output": shortened(output)}


def shortened(text: str) -> str:
    half = MAX_TEXT_CHARS // 2
    return text if len(text) <= MAX_TEXT_CHARS else f"{text[:half]}…{text[-half:]}"


class Report:
    """The records of one run. Until it is closed, runners that the tests start stay silent."""

    @staticmethod
    def is_wanted() -> bool:
        return os.environ.get(STAGE_VARIABLE) == "runner"

    def __init__(self) -> None:
        del os.environ[STAGE_VARIABLE]
        name = f"{int(time.time() * 1000)}-{os.getpid()}.jsonl"
        self.file = open(os.path.join(REQUEST["reportFolder"], name), "ab", buffering=0)
        self.write(type="start")

    def write(self, **record: object) -> None:
        known = {key: value for key, value in record.items() if value is not None}
        self.file.write(dumps(known).encode() + b"\n")

    def close(self) -> None:
        self.file.close()
        os.environ[STAGE_VARIABLE] = "runner"
