"""Programs that fork after using a store. Each runs in a new interpreter, away from pytest.

Most processes leave by an ordinary exit, so that finalizers get their chance to do harm. Clients
are pickled into a folder, for the test to audit.
"""

import os
import pickle
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from sqlalchemy import event

from budgetstore import BudgetStore, BusyError, StorageError
from tests.faults.client import Client, Step
from tests.faults.faces import FACES
from tests.faults.jobs import instrumented
from tests.support.waiting import PATIENCE


def work(store, client):
    client.advance(store, len(Step))
    Path(FOLDER, client.name).write_bytes(pickle.dumps(client))


def fork(store, name):
    """The child works on the inherited store, and exits."""
    pid = os.fork()
    if pid == 0:
        work(store, Client(name, PROVIDER, ANCHOR))
        sys.exit()
    return pid


def succeeds(pid):
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 0


def fails(error, call, *arguments):
    with suppress(error):
        call(*arguments)
        raise AssertionError(f"{call} did not raise {error}.")


def side_by_side(store):
    parent = Client("parent", PROVIDER, ANCHOR)
    work(store, parent)
    for number in range(FORKS):
        child = fork(store, f"child-{number}")
        work(store, parent)
        succeeds(child)
        work(store, parent)


def parent_leaves_first(store, *, closing):
    """Each generation ends before the next goes on, as when a server daemonizes."""
    for number in range(FORKS):
        client = Client(f"generation-{number}", PROVIDER, ANCHOR)
        work(store, client)
        parent_gone, parent_alive = os.pipe()
        if os.fork():
            if closing:
                sys.exit()  # which leaves the store's `with`
            os._exit(0)
        os.close(parent_alive)
        os.read(parent_gone, 1)
        os.close(parent_gone)
    work(store, Client("last", PROVIDER, ANCHOR))


def amid_threads(store):
    stop = threading.Event()

    def keep_calling(client):
        while not stop.is_set():
            work(store, client)

    threads = [
        threading.Thread(target=keep_calling, args=(Client(name, PROVIDER, ANCHOR),))
        for name in "abc"
    ]
    for thread in threads:
        thread.start()
    for number in range(FORKS):
        succeeds(fork(store, f"child-{number}"))
    stop.set()
    for thread in threads:
        thread.join()


def from_two_threads(store):
    """Both forks wait for a call that is under way, so they overlap."""

    def fork_and_work(name):
        if (pid := os.fork()) == 0:
            try:
                work(store, Client(name, PROVIDER, ANCHOR))
                os._exit(0)
            finally:
                os._exit(1)
        succeeds(pid)

    forking = threading.Semaphore(0)
    os.register_at_fork(before=forking.release)
    client = Client("parent", PROVIDER, ANCHOR)
    for number in range(FORKS):
        with ThreadPoolExecutor(1) as pool:
            call = pool.submit(BRAKE.stop_in_a_transaction, store, f"held-{number}")
            BRAKE.stopped.acquire()
            threads = [
                threading.Thread(target=fork_and_work, args=(f"child-{number}{x}",)) for x in "ab"
            ]
            for thread in threads:
                thread.start()
                forking.acquire()
            BRAKE.resume.release()
            call.result()
            for thread in threads:
                thread.join()
        work(store, client)


def child_exits_mid_transaction(store):
    """The parent's transaction must not notice."""
    client = Client("parent", PROVIDER, ANCHOR)
    for number in range(FORKS):
        name = f"held-{number}"
        call = threading.Thread(target=BRAKE.stop_in_a_transaction, args=(store, name))
        call.start()
        BRAKE.stopped.acquire()
        if (pid := os.fork()) == 0:
            if URL.startswith("sqlite"):
                fails(StorageError, store.check)  # it has inherited locks that it does not hold
            sys.exit()
        succeeds(pid)
        with BudgetStore(URL, lock_timeout=0) as other:
            fails(BusyError, other.create_budget, name)
        BRAKE.resume.release()
        call.join()
    work(store, client)


class Brake:
    """Stops a call just before its commit, while it holds its locks."""

    def __init__(self):
        self.stopped, self.resume = threading.Semaphore(0), threading.Semaphore(0)

    def stop_in_a_transaction(self, store, name):
        def open_a_transaction(connection):
            connection.exec_driver_sql("SELECT 1")

        def stop(_):
            self.stopped.release()
            self.resume.acquire()

        engine = getattr(store.engine, "sync_engine", store.engine)
        event.listen(engine, "begin", open_a_transaction)
        event.listen(engine, "commit", stop, once=True)
        store.create_budget(name, limits={"cost": 1})
        event.remove(engine, "begin", open_a_transaction)


PROGRAMS = {
    "side by side": side_by_side,
    "parent closes first": lambda store: parent_leaves_first(store, closing=True),
    "parent exits first": lambda store: parent_leaves_first(store, closing=False),
    "amid threads": amid_threads,
    "from two threads": from_two_threads,
    "child exits mid-transaction": child_exits_mid_transaction,
}

if __name__ == "__main__":
    program, face, URL, PROVIDER, anchor, FOLDER, forks = sys.argv[1:]
    ANCHOR, FORKS, BRAKE = datetime.fromisoformat(anchor), int(forks), Brake()
    with instrumented(), FACES[face](URL, lock_timeout=PATIENCE) as store:
        PROGRAMS[program](store)
