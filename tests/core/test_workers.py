"""Threads, processes and the background give what one thread gives."""

import subprocess
import sys
import textwrap
import threading
import time

import pytest

from xlingual.base.workers import Workers, parallel_map, side_by_side, using

# In a process of its own, which has no other thread and has used nothing that forbids copies.
PREAMBLE = """
import os, signal, time
from xlingual.base.forking import forbid_forking
from xlingual.base.workers import Workers, parallel_map, using
from xlingual.errors import FormatError, XlingualError
first = os.getpid()
def mapped(work):
    with using(Workers(2)):
        return list(parallel_map(work, range(40), apart=True))
"""
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="workers are processes only on Linux")


def printed_by(program):
    done = subprocess.run([sys.executable, "-c", PREAMBLE + textwrap.dedent(program)], capture_output=True, timeout=60)
    assert not done.stderr
    return done.stdout.decode().strip()


@on_linux
def test_copies_do_the_work_in_order():
    program = """
        results = mapped(lambda n: (n * n, os.getpid() != first))
        print([square for square, _ in results] == [n * n for n in range(40)], sum(apart for _, apart in results))
    """
    assert printed_by(program) == "True 39"


@on_linux
def test_work_that_copies_cannot_share_comes_home():
    program = """
        def work(n):
            if n >= 20:
                forbid_forking()
            return n, os.getpid() == first
        print(mapped(work) == [(n, n == 0 or n >= 20) for n in range(40)])
    """
    assert printed_by(program) == "True"


@on_linux
@pytest.mark.parametrize(
    ("fault", "message"),
    [("raise FormatError('a.txt', 'bad', 3)", "a.txt:3: bad"), ("os.kill(os.getpid(), 9)", "a worker was killed")],
)
def test_a_fault_in_a_copy_is_one_clear_error(fault, message):
    program = f"""
        def work(n):
            if n == 7:
                {fault}
        try:
            mapped(work)
        except XlingualError as error:
            print(error)
    """
    assert printed_by(program).startswith(message)


@on_linux
def test_copies_end_with_the_first_process():
    # The output is read until every process that holds it has gone.
    program = """
        def work(n):
            if n == 1:
                print("killing", flush=True)
                os.kill(first, signal.SIGKILL)
            if n:
                time.sleep(600)
        mapped(work)
    """
    assert printed_by(program) == "killing"


@pytest.mark.parametrize("jobs", [1, 2])
def test_side_by_side_gives_both_results_and_the_first_ones_error(jobs):
    with using(Workers(jobs)):
        threads = side_by_side(threading.get_ident, threading.get_ident)
        assert len(set(threads)) == jobs
        with pytest.raises(ZeroDivisionError):
            side_by_side(lambda: 1 / 0, lambda: 2)


def test_a_map_within_a_map_starts_no_more_threads():
    def stays(_):
        return set(parallel_map(lambda _: threading.get_ident(), range(4))) == {threading.get_ident()}

    with using(Workers(2)):
        assert all(parallel_map(stays, range(4)))


def test_the_background_stops_when_the_foreground_fails():
    done = []

    def background():
        done.extend(parallel_map(time.sleep, [0.001] * 5000))

    with using(Workers(2)), pytest.raises(ZeroDivisionError):
        side_by_side(background, lambda: 1 / 0)
    count = len(done)
    time.sleep(0.05)
    assert len(done) == count < 5000
