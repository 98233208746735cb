"""A pytest plugin. Under xdist the workers filter and describe, and the controller reports."""

from __future__ import annotations

import os
import re
from typing import Any

import pytest
from greenlight_contract import (
    REQUEST,
    Record,
    Report,
    contains,
    describe,
    has_requested_name,
    is_requested,
    plain_error,
    real_path,
)
from greenlight_pytest_reporter import Reporter, Wrapper, name_of

OPTIONS_THAT_RUN_NO_TESTS = "version help markers showfixtures collectonly".split()
# These stop early, wait, go by an earlier run or rewrite snapshots. Some belong to other plugins.
UNWANTED_OPTIONS = """maxfail usepdb trace looponfail lf failedfirst stepwise stepwise_skip stepwise_reset
    testmon update_snapshots snapshot_update force_regen regen_all""".split()


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_load_initial_conftests(early_config: Any) -> Wrapper:
    options = early_config.known_args_namespace
    if not Report.is_wanted() or any(getattr(options, name, None) for name in OPTIONS_THAT_RUN_NO_TESTS):
        yield
        return
    report = Report()
    early_config.add_cleanup(report.close)
    early_config.pluginmanager.register(Reporter(report, early_config), "greenlight-reporter")
    if REQUEST["paths"] or "name" in REQUEST:
        # A part of the suite cannot reach the coverage that is asked of the whole.
        options.cov_fail_under = 0
    outcome = yield
    conftest = outcome.excinfo and conftest_behind(outcome.excinfo[1])
    if conftest:
        report.write(type="error", **conftest, error=describe_import(outcome.excinfo[1]))
        report.write(type="end")


@pytest.hookimpl(hookwrapper=True)
def pytest_cmdline_main(config: Any) -> Wrapper:
    is_our_worker = getattr(config, "workerinput", {}).get("greenlight")
    if is_our_worker or config.pluginmanager.has_plugin("greenlight-reporter"):
        vars(config.option).update({name: False for name in UNWANTED_OPTIONS if name in config.option})
        config.option.continue_on_collection_errors = True
        # Unlike `-o cache_dir`, this is no error where the cache plugin is off.
        config._inicache["cache_dir"] = os.path.join(REQUEST["reportFolder"], "pytest-cache")
        config.pluginmanager.register(Selector())
        config.pluginmanager.register(Describer())
    yield


def file_of(node: Any) -> str:
    return real_path(str(getattr(node, "path", None) or node.fspath))


def conftest_behind(error: Any) -> Record | None:
    is_conftest = type(error).__name__ == "ConftestImportFailure"
    return {"name": "conftest.py", "file": real_path(str(error.path))} if is_conftest else None


def describe_import(error: BaseException) -> Record:
    is_wrapped = type(error).__name__ in ("CollectError", "ConftestImportFailure")
    return describe(error.__cause__ or error if is_wrapped else error)


class Selector:
    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: Any) -> None:
        """Adds what was asked for and lies outside `testpaths`."""
        config = session.config
        starts = [real_path(start) for start in config.args]
        for path in [] if config.option.file_or_dir else REQUEST["paths"]:
            is_reached = any(contains(start, path) or contains(path, start) for start in starts)
            if not is_reached and (os.path.isdir(path) or path.endswith(".py")):
                config.args.append(path)

    if hasattr(pytest, "version_tuple"):

        def pytest_ignore_collect(self, collection_path: object) -> bool | None:
            return None if is_requested(real_path(str(collection_path))) else True

    else:

        def pytest_ignore_collect(self, path: object) -> bool | None:  # type: ignore[misc]
            return None if is_requested(real_path(str(path))) else True

    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        items[:] = [
            it for it in items if is_requested(file_of(it)) and has_requested_name(name_of(it.nodeid))
        ]


class Describer:
    """Adds to pytest's reports what we need of the exception, whatever `--tb` says."""

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_make_collect_report(self, collector: Any) -> Wrapper:
        outcome = yield
        if outcome.excinfo:
            return
        result = outcome.get_result()
        result.greenlight_subject = {"file": file_of(collector)}
        if result.failed and getattr(result, "call", None):
            error = result.call.excinfo.value
            result.greenlight_error = describe_import(error)
            result.greenlight_subject = conftest_behind(error) or result.greenlight_subject

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: Any, call: Any) -> Wrapper:
        result = (yield).get_result()
        file, line, _ = result.location
        result.greenlight_subject = {
            "file": file_of(item),
            # An inherited test has its line in another file.
            "line": line + 1 if line is not None and file_of(item).endswith(file) else None,
            "isDoctest": hasattr(item, "dtest") or None,
        }
        if result.failed and call.excinfo:
            result.greenlight_error = self.error_of(result.longrepr, call.excinfo.value, file_of(item))

    @staticmethod
    def error_of(shown: Any, error: BaseException, file: str) -> Record:
        if hasattr(shown, "errorstring"):
            return plain_error(shown.errorstring.split("\n")[0])
        if hasattr(shown, "reprlocation_lines"):
            place, lines = shown.reprlocation_lines[0]
            # The numbered lines lead up to the example that failed.
            source = [line for line in lines if re.match(r"\d{3,} ", line)]
            message = "\n".join(source[-1:] + [line for line in lines if line not in source])
            message = re.sub(r"(?s)(\nUNEXPECTED EXCEPTION[^\n]*).*", r"\1", message)
            frame = {"path": file, "line": place.lineno or 1}
            return {"message": re.sub(r"^\d+ +", "", message), "frames": [frame]}
        described = describe(error)
        described["message"] = re.sub(r"^AssertionError: (?=assert )", "", described["message"])
        return described
