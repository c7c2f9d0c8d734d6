import multiprocessing
import os
import signal
import subprocess
import sys

import pytest

from stream_app import CowatchError
from stream_app.evaluation.models.parallel import run_jobs


def test_jobs_run_side_by_side_and_results_keep_their_order():
    second_began = multiprocessing.get_context("fork").Event()
    jobs = {"first": lambda: second_began.wait(60), "second": second_began.set, "large": lambda: "x" * 2**20}
    assert list(run_jobs(jobs, 2).items()) == [("first", True), ("second", None), ("large", "x" * 2**20)]


def test_no_job_outlives_a_parent_that_is_killed():
    program = (
        "import os, signal; from stream_app.evaluation.models.parallel import run_jobs;"
        "run_jobs(dict.fromkeys('ab', lambda: (os.write(1, b'.'), signal.pause())), 2)"
    )
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as parent:
        assert parent.stdout.read(2) == b".."
        parent.kill()
        parent.communicate(timeout=60)  # ends only once every process has closed the pipe


@pytest.mark.parametrize(
    ("job", "error", "cause"),
    [
        (lambda: 1 / 0, ZeroDivisionError, "Traceback"),
        (lambda: os.kill(os.getpid(), signal.SIGKILL), CowatchError, "row bad died.*--jobs 1"),
    ],
)
def test_a_failed_job_is_reported_and_ends_the_others(job, error, cause):
    before = multiprocessing.active_children()
    with pytest.raises(error, match=cause):
        run_jobs({"endless": signal.pause, "bad": job}, 2)
    assert multiprocessing.active_children() == before
