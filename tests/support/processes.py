"""Race one function in several real processes."""

import multiprocessing
import time
import traceback
from multiprocessing.connection import wait

# A fork server pays for the imports once, and has none of pytest's threads or connections.
CONTEXT = multiprocessing.get_context("forkserver")
CONTEXT.set_forkserver_preload(["tests.support.preloaded"])


def run_in_processes(function, count, *args, timeout=60):
    """Call `function(index, *args)` in `count` processes at once, and list the results by index.

    The function must be at module level. The first failure is raised here and ends the others.
    """
    barrier = CONTEXT.Barrier(count)
    processes = {}
    try:
        for index in range(count):
            receiver, sender = CONTEXT.Pipe(duplex=False)
            with sender:
                process = CONTEXT.Process(
                    target=_work, args=(barrier, sender, function, index, args)
                )
                process.start()
            processes[receiver] = process
        return _collect(processes, timeout)
    finally:
        for receiver, process in processes.items():
            process.kill()
            process.join()
            receiver.close()


def _work(barrier, sender, function, index, args):
    try:
        barrier.wait()
        sender.send((function(index, *args), None))
    except BaseException as error:
        error.add_note(f"In process {index}:\n{traceback.format_exc()}")
        sender.send((None, error))


def _collect(processes, timeout):
    deadline = time.monotonic() + timeout
    results = {}
    while running := processes.keys() - results.keys():
        finished = wait(running, deadline - time.monotonic())
        if not finished:
            raise TimeoutError(f"{len(running)} processes were still running after {timeout} s.")
        for receiver in finished:
            results[receiver] = _receive(receiver, processes[receiver])
    return [results[receiver] for receiver in processes]


def _receive(receiver, process):
    try:
        result, error = receiver.recv()
    except EOFError:
        process.join(5)
        raise RuntimeError(f"A process ended with code {process.exitcode} and no result.") from None
    if error is not None:
        raise error
    return result
