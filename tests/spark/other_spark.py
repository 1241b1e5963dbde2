"""A second Spark, in a process of its own, since one JVM can hold only one release of Hudi, and one catalog."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from spark_judge import Spark

_started = []


def _start(*arguments):
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    _started.append(Spark(*arguments))


def _call(name, *arguments, **named):
    try:
        return getattr(_started[0], name)(*arguments, **named)
    except Exception as error:  # The JVM's errors cannot be pickled.
        raise RuntimeError(str(error)) from None


class OtherSpark:
    """Has the methods of `Spark` whose arguments and results are plain data."""

    def __init__(self, jar, scratch, settings=None):
        self._process = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _start, (jar, scratch, settings))

    def _run(self, name, *arguments, **named):
        return self._process.submit(_call, name, *arguments, **named).result()

    def __getattr__(self, name):
        return partial(self._run, name)

    def close(self):
        self._run("stop")
        self._process.shutdown()
