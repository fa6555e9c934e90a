"""Measures several proxies side by side, in turns too short for the machine's speed to drift between them."""

import contextlib
import itertools
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

TURN_S = 0.06


def _let_run(contestant, is_its_turn):
    """Only its clients are stopped: the proxy finishes what it has, and then idles."""
    shell = contestant.shell_pid
    for client in Path(f"/proc/{shell}/task/{shell}/children").read_text().split():
        with contextlib.suppress(ProcessLookupError):
            os.kill(int(client), signal.SIGCONT if is_its_turn else signal.SIGSTOP)
    (contestant.turn.set if is_its_turn else contestant.turn.clear)()


def take(work):
    """`work` has a function for each contestant, which loads it. Gives their results, in order."""
    for contestant in work:
        contestant.share_of_time = 1 / len(work)
    with ThreadPoolExecutor(len(work)) as pool:
        results = [pool.submit(function) for function in work.values()]
        try:
            for current in itertools.cycle(work):
                if len(work) == 1 or all(result.done() for result in results):
                    break
                for contestant in work:
                    _let_run(contestant, contestant is current)
                time.sleep(TURN_S)
        finally:
            for contestant in work:
                _let_run(contestant, True)
    return [result.result() for result in results]
