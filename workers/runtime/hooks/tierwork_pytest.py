"""A pytest plugin that writes a line of JSON for each result. It runs in the project's own Python, however old.

`--junitxml` would not do: each run overwrites the last one's file, and it is an error under `-p no:junitxml`.
"""

import json
import os
import tempfile

FOLDER = "TIERWORK_TEST_REPORTS"
INTERRUPTED = 2


def pytest_configure(config):
    folder = os.environ.get(FOLDER)
    if folder and os.access(folder, os.W_OK) and not config.option.collectonly:
        config.pluginmanager.register(Reporter(config, folder))


class Reporter:
    def __init__(self, config, folder):
        del os.environ[FOLDER]  # so that xdist's workers, and runs that a test starts, report nothing
        self.folder = folder
        self.root = str(config.rootdir)
        self.file = None
        # Tests may patch these.
        self.dumps, self.os_write = json.dumps, os.write
        option = config.option
        stops = getattr(option, "continue_on_collection_errors", True) is False
        self.goes_on = stops and not option.maxfail and getattr(option, "dist", "no") == "no"
        if self.goes_on:
            option.continue_on_collection_errors = True
        self.unloadable = False

    def write(self, event, name):
        self.os_write(self.file, (self.dumps([event, name]) + "\n").encode())

    def pytest_sessionstart(self):
        self.file = tempfile.mkstemp(".pytest", dir=self.folder)[0]
        self.write("root", self.root)

    def pytest_collectreport(self, report):
        if report.failed:
            self.unloadable = True
            self.write("unloadable", report.nodeid)
        elif report.skipped:
            self.write("skipped", report.nodeid)

    def pytest_runtest_logstart(self, nodeid):
        self.write("started", nodeid)

    def pytest_runtest_logreport(self, report):
        if report.failed:
            self.write("failed", report.nodeid)
        elif hasattr(report, "context"):  # a subtest, which speaks for its test only when it fails
            return
        elif report.skipped or hasattr(report, "wasxfail"):
            self.write("skipped", report.nodeid)
        elif report.passed and report.when == "call":
            self.write("passed", report.nodeid)

    def pytest_sessionfinish(self, session):
        if self.goes_on and self.unloadable:
            session.exitstatus = INTERRUPTED  # as it would have been

    def pytest_unconfigure(self):
        os.environ[FOLDER] = self.folder
