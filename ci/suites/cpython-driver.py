"""Runs one module of CPython's tests, and appends "CASE OUTCOME" to a file as each case ends."""
import importlib
import os
import sys
import time
import unittest
from test import support


def note(test, outcome):
    if os.getpid() == first_pid:
        with open(results, "a") as file:
            print(getattr(test, "test_case", test).id().replace(" ", ""), outcome, file=file)


def noting(method, outcome):
    def note_and_add(self, test, *details):
        note(test, outcome)
        method(self, test, *details)

    return note_and_add


class Result(unittest.TextTestResult):
    addSuccess = noting(unittest.TextTestResult.addSuccess, "pass")
    addExpectedFailure = noting(unittest.TextTestResult.addExpectedFailure, "pass")
    addUnexpectedSuccess = noting(unittest.TextTestResult.addUnexpectedSuccess, "fail")
    addFailure = noting(unittest.TextTestResult.addFailure, "fail")
    addError = noting(unittest.TextTestResult.addError, "fail")

    def addSkip(self, test, reason):
        if not hasattr(test, "test_case"):
            note(test, "skip")
        super().addSkip(test, reason)

    def addSubTest(self, test, subtest, error):
        if error:
            note(test, "fail")
        super().addSubTest(test, subtest, error)


if __name__ == "__main__":
    module, results = sys.argv[1:]
    first_pid = os.getpid()
    support.use_resources = []  # no network, and none of the tests that need gigabytes or minutes
    support.verbose = 0
    del time.clock_settime  # skips two cases that, for root under qemu-riscv64, would set the machine's clock
    os.mkdir("work")
    os.chdir("work")
    suite = unittest.defaultTestLoader.loadTestsFromModule(importlib.import_module("test.test_" + module))
    unittest.TextTestRunner(resultclass=Result, verbosity=2).run(suite)
