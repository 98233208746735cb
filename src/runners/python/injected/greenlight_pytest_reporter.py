"""Turns pytest's reports, of which a test has several, into one record for each test."""

from __future__ import annotations

import os
from typing import Any, Generator

import pytest
from greenlight_contract import (
    NAME_SEPARATOR,
    Record,
    Report,
    has_requested_name,
    joined,
    plain_error,
    real_path,
)

Wrapper = Generator[None, Any, None]

NO_TESTS_COLLECTED = 5
START_FOLDER = os.getcwd()


def name_of(node_id: str) -> str:
    file, _, inside = node_id.partition("::")
    names, bracket, parameters = inside.partition("[")
    # A parameter may be a path, which is another in a scratch copy.
    for spelling in (START_FOLDER.encode("unicode_escape").decode(), START_FOLDER):
        parameters = parameters.replace(spelling, ".")
    return names.replace("::", NAME_SEPARATOR) + bracket + parameters or os.path.basename(file)


def subtest_label(step: Any) -> str:
    return str(step.head_line)[len(step.location[2]) :].strip()


class Reporter:
    def __init__(self, report: Report, config: Any) -> None:
        self.report = report
        self.config = config
        self.unfinished: dict[str, list[Any]] = {}
        self.finished = 0
        self.reported_errors: set[tuple[str, str]] = set()

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput["greenlight"] = True

    def pytest_collectreport(self, report: Any) -> None:
        subject = self.subject_of(report)
        if report.failed:
            self.write_error(report, subject)
        elif report.skipped and has_requested_name(subject["name"]):
            self.report.write(type="test", **subject, status="skipped")

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.when == "setup":
            self.unfinished[report.nodeid] = []
        self.unfinished.setdefault(report.nodeid, []).append(report)
        # When a worker crashes, its test ends in no known phase.
        if report.when not in ("setup", "call"):
            steps = self.unfinished.pop(report.nodeid)
            if not any(step.outcome == "rerun" for step in steps):
                self.finish_test(steps)

    def finish_test(self, steps: list[Any]) -> None:
        self.finished += 1
        subject = self.subject_of(steps[0])
        status, error = "passed", None
        for step in steps:
            is_skipped = step.skipped or hasattr(step, "wasxfail")
            if is_skipped and hasattr(step, "context"):
                name = subject["name"] + NAME_SEPARATOR + subtest_label(step)
                self.report.write(type="test", **{**subject, "name": name}, status="skipped")
            elif is_skipped:
                status = "skipped"
            if step.failed and step.when in ("setup", "teardown"):
                self.write_error(step, subject, f"In {step.when}: ")
        failures = [step for step in steps if step.failed and step.when not in ("setup", "teardown")]
        if failures:
            status, error = "failed", self.error_of(failures)
        elif steps[0].failed:
            status, error = "cancelled", plain_error("Its set-up failed.")
        self.report.write(type="test", **subject, status=status, error=error)

    def write_error(self, step: Any, subject: Record, prefix: str = "") -> None:
        error = self.error_of([step])
        # A broken fixture fails every test that uses it, and each worker meets a broken conftest.
        key = (subject["file"], error["message"])
        if key not in self.reported_errors:
            self.reported_errors.add(key)
            error["message"] = prefix + error["message"]
            self.report.write(type="error", **{**subject, "isDoctest": None}, error=error)

    def subject_of(self, step: Any) -> Record:
        subject = getattr(step, "greenlight_subject", None)
        file = os.path.join(str(self.config.rootdir), step.nodeid.partition("::")[0])
        return {"name": name_of(step.nodeid), **(subject or {"file": real_path(file)})}

    @staticmethod
    def error_of(steps: list[Any]) -> Record:
        errors = []
        for step in [step for step in steps if hasattr(step, "greenlight_error")] or steps:
            error = getattr(step, "greenlight_error", None) or plain_error(str(step.longrepr))
            label = subtest_label(step) + " " if hasattr(step, "context") else ""
            errors.append({**error, "message": label + error["message"]})
        sections = dict.fromkeys(text for step in steps for _, text in step.sections)
        return joined(errors, "\n".join(sections))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtestloop(self, session: Any) -> Wrapper:
        outcome = yield
        if not outcome.excinfo and self.finished >= session.testscollected:
            self.report.write(type="end")

    def pytest_sessionfinish(self, session: Any) -> None:
        # The script may go on to a run that has what the filter asks for.
        if session.exitstatus == NO_TESTS_COLLECTED:
            session.exitstatus = 0
