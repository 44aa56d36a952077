"""A pytest plugin that prints each failure at once: a guest that runs out of time never gets to its summary."""


def pytest_runtest_logreport(report):
    if report.failed:
        print(f"\n{report.longreprtext}", flush=True)
