"""Listens to unittest's outermost suite, so it works with any runner that is built on it, such as Django's."""

from __future__ import annotations

import os
import sys
import unittest
from contextlib import ExitStack, closing, suppress
from typing import Any, Callable

from greenlight_contract import (
    NAME_SEPARATOR,
    Record,
    Report,
    describe,
    has_requested_name,
    is_requested,
    joined,
    plain_error,
    real_path,
)

NO_TESTS_EXIT_CODE = 5
EVENTS = "startTest stopTest addError addFailure addSubTest addSkip addExpectedFailure addUnexpectedSuccess"

FailedImport = getattr(unittest.loader, "_FailedTest")


def file_of_module(name: str) -> str | None:
    """Also of one that failed to load."""
    stems = [os.path.join(folder, *name.split(".")) for folder in sys.path]
    files = (file for stem in stems for file in (os.path.join(stem, "__init__.py"), stem + ".py"))
    file = getattr(sys.modules.get(name), "__file__", None) or next(filter(os.path.isfile, files), None)
    return real_path(file) if file else None


def subject_of(test: Any) -> Record:
    kind = type(test)
    if hasattr(test, "_dt_test"):
        doctest = test._dt_test
        return {
            "name": doctest.name,
            "file": doctest.filename and real_path(doctest.filename),
            "isDoctest": True,
        }
    if kind.__module__ == "unittest.loader":
        # It stands for a module that failed to load, or skipped itself.
        file = file_of_module(test._testMethodName)
        return {"name": os.path.basename(file or test._testMethodName), "file": file}
    if isinstance(test, unittest.FunctionTestCase):
        return {"name": test.id(), "file": file_of_module(getattr(test, "_testFunc").__module__)}
    name = kind.__name__ + NAME_SEPARATOR + getattr(test, "_testMethodName", "")
    return {"name": name, "file": file_of_module(kind.__module__)}


def select(suite: Any) -> list[tuple[Any, Record]]:
    """Drops from a suite what was not asked for. Gives the tests that are left."""
    selected = []
    for test in list(suite._tests):
        if isinstance(test, unittest.BaseTestSuite):
            selected += select(test)
            continue
        subject = subject_of(test)
        is_named = isinstance(test, FailedImport) or has_requested_name(subject["name"])
        if is_named and (subject["file"] is None or is_requested(subject["file"])):
            selected.append((test, subject))
    kept = {id(test) for test, _ in selected}
    suite._tests = [it for it in suite._tests if id(it) in kept or isinstance(it, unittest.BaseTestSuite)]
    return selected


class Listener:
    """Its methods are named after those of the TestResult that they follow."""

    def __init__(self, report: Report, tests: list[tuple[Any, Record]]) -> None:
        self.report = report
        self.subjects = {id(test): subject for test, subject in tests}
        self.waiting = {id(test): type(test) for test, _ in tests}
        self.capture = ExitStack()
        self.output: list[str] = []
        self.errors: list[Record] = []
        self.status = "passed"

    def follow(self, result: Any, event: str) -> None:
        original = getattr(result, event)

        def both(*args: Any, **options: Any) -> None:
            printed = len(self.output)
            original(*args, **options)
            # What the runner prints is not the test's output.
            del self.output[printed:]
            getattr(self, event)(*args)

        setattr(result, event, both)

    def record_output(self, stream: Any) -> None:
        """Tests keep the real streams, which they may rely on."""
        write = stream.write

        def write_and_record(text: str) -> Any:
            self.output.append(str(text))
            return write(text)

        with suppress(AttributeError):
            stream.write = write_and_record
            self.capture.callback(setattr, stream, "write", write)

    def subject(self, test: Any) -> Record:
        return self.subjects.get(id(test)) or subject_of(test)

    def startTest(self, test: Any) -> None:
        for stream in filter(None, (sys.stdout, sys.stderr)):
            self.record_output(stream)

    def stopTest(self, test: Any) -> None:
        self.capture.close()
        self.waiting.pop(id(test), None)
        error = joined(self.errors, "".join(self.output)) if self.errors else None
        if isinstance(test, FailedImport):
            self.report.write(type="error", **self.subject(test), error=error)
        # Otherwise an interruption is passing through.
        elif not isinstance(sys.exc_info()[1], KeyboardInterrupt):
            self.report.write(
                type="test", **self.subject(test), status="failed" if error else self.status, error=error
            )
        self.output, self.errors, self.status = [], [], "passed"

    def addError(self, test: Any, error: Any) -> None:
        described = describe(getattr(test, "greenlight_cause", None) or error[1])
        if hasattr(test, "_dt_test"):
            described = plain_error(described["message"].partition("-" * 70)[2] or described["message"])
        if isinstance(test, unittest.TestCase):
            self.errors.append(described)
        else:
            self.hook_ended(test.id(), described)

    addFailure = addError

    def addSubTest(self, test: Any, subtest: Any, error: Any) -> None:
        if error:
            described = describe(error[1])
            self.errors.append(
                {**described, "message": f"{subtest._subDescription()} {described['message']}"}
            )

    def addSkip(self, test: Any, reason: str) -> None:
        if hasattr(test, "_subDescription"):
            subject = self.subject(test.test_case)
            name = subject["name"] + NAME_SEPARATOR + test._subDescription()
            self.report.write(type="test", **{**subject, "name": name}, status="skipped")
        elif isinstance(test, unittest.TestCase):
            self.status = "skipped"
        else:
            self.hook_ended(test.id(), None)

    def addExpectedFailure(self, test: Any, error: Any) -> None:
        self.status = "skipped"

    def addUnexpectedSuccess(self, test: Any) -> None:
        self.errors.append(plain_error("It passed, but is marked as an expected failure."))

    def hook_ended(self, description: str, error: Record | None) -> None:
        """For a hook that failed or skipped, unittest gives only a text: `setUpClass (module.Class)`."""
        hook, _, owner = description.rstrip(")").partition(" (")
        module, _, class_name = owner.rpartition(".") if "Class" in hook else (owner, "", "")
        if error:
            name = class_name + NAME_SEPARATOR + hook if class_name else hook
            self.report.write(type="error", name=name, file=file_of_module(module), error=error)
        outcome = (
            {"status": "cancelled", "error": plain_error(f"{hook} failed.")}
            if error
            else {"status": "skipped"}
        )
        for key, kind in list(self.waiting.items()) if hook.startswith("setUp") else []:
            if owner in (kind.__module__, f"{kind.__module__}.{kind.__qualname__}"):
                del self.waiting[key]
                self.report.write(type="test", **self.subjects[key], **outcome)


def around(owner: type, method: str) -> Callable[[Callable[..., Any]], None]:
    """Replaces a method in the run that reports. The replacement gets the original as its first argument."""
    original = getattr(owner, method)

    def install(replacement: Callable[..., Any]) -> None:
        def choose(*args: Any, **options: Any) -> Any:
            return (
                replacement(original, *args, **options) if Report.is_wanted() else original(*args, **options)
            )

        setattr(owner, method, choose)

    return install


@around(unittest.TestProgram, "parseArgs")
def load_tests(original: Callable[..., None], *args: Any) -> None:
    with closing(Report()) as report:
        try:
            original(*args)
        except Exception as error:
            report.write(type="error", name="Loading the tests", error=describe(error))
            report.write(type="end")
            raise
        report.write(type="end")


@around(unittest.TestProgram, "runTests")
def run_tests(original: Callable[..., None], *args: Any) -> None:
    try:
        original(*args)
    except SystemExit as ending:
        # The script may go on to a run that has what the filter asks for.
        if ending.code == NO_TESTS_EXIT_CODE:
            ending.code = 0
        raise


@around(unittest.TestSuite, "run")
def run_suite(original: Callable[..., Any], suite: Any, result: Any, *args: Any, **options: Any) -> Any:
    with closing(Report()) as report, ExitStack() as undo:
        listener = Listener(report, select(suite))
        for event in filter(lambda event: hasattr(result, event), EVENTS.split()):
            undo.callback(setattr, result, event, getattr(result, event))
            listener.follow(result, event)
        result.failfast = False
        original(suite, result, *args, **options)
        if not result.shouldStop:
            report.write(type="end")
        return result


def remember_cause(test: Any, *args: Any, initialize: Callable[..., None] = FailedImport.__init__) -> None:
    """unittest keeps only the text of an import's error."""
    initialize(test, *args)
    test.greenlight_cause = sys.exc_info()[1]


FailedImport.__init__ = remember_cause
