"""Clients in a process of their own, whose records outlive it."""

import faulthandler
import math
import os
import signal
import sys
import threading
import time
from asyncio import CancelledError
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from traceback import print_exc, walk_stack

from budgetstore.work import context
from tests.faults.client import Step
from tests.faults.faces import FACES, Awaited
from tests.faults.jobs import instrumented
from tests.support.processes import CONTEXT
from tests.support.waiting import PATIENCE


class TimeLimit(Exception):
    """What a task queue raises from a signal handler."""


RAISED_BY = {
    signal.SIGINT: KeyboardInterrupt,
    signal.SIGTERM: SystemExit,
    signal.SIGALRM: TimeLimit,
}
ASKED_TO_STOP, SHOW_STACKS = signal.SIGUSR1, signal.SIGUSR2


class Pace:
    """Shared by workers. It has no lock, which a killed one might take with it."""

    def __init__(self):
        self._reached, self._rest_from = CONTEXT.RawValue("d", 0), CONTEXT.RawValue("d", math.inf)

    def hurry_for(self, seconds):
        """After that they dawdle, as calls that meet no fault would only cost time to audit."""
        self._rest_from.value = time.monotonic() + seconds

    def keep(self, client):
        """Between two calls. A client that lagged behind would meet nobody, and only spent caps."""
        if client.step is Step.CONSUME:
            self._reached.value = reached = max(self._reached.value + 0.6, client.request)
            client.record("skip", int(reached))
        if time.monotonic() > self._rest_from.value:
            time.sleep(0.03)


class Worker:
    """The first client has the main thread. The others share its store, from threads."""

    def __init__(self, clients, url, face, pace, **options):
        self.clients = clients
        self.skew = CONTEXT.RawValue("d", 0)  # seconds by which its system clock is ahead
        self._arguments = url, face, pace, self.skew, options
        self.start()

    def start(self):
        receivers, senders = zip(*(CONTEXT.Pipe(duplex=False) for _ in self.clients), strict=True)
        resumed = [replace(each, receipts=[], jobs={}, waits=[]) for each in self.clients]
        self._process = CONTEXT.Process(target=_work, args=(resumed, senders, *self._arguments))
        self._process.start()
        self._listeners = [
            threading.Thread(target=_listen, args=each, daemon=True)
            for each in zip(self.clients, receivers, strict=True)
        ]
        for sender, listener in zip(senders, self._listeners, strict=True):
            sender.close()
            listener.start()

    @property
    def exitcode(self):
        return self._process.exitcode

    def send(self, number):
        if self.exitcode is None:
            with suppress(ProcessLookupError):
                os.kill(self._process.pid, number)

    def kill(self):
        self._process.kill()
        self.ends_with(-signal.SIGKILL)

    def stop(self):
        """Have it finish its calls, and close its store."""
        self.send(ASKED_TO_STOP)
        self.ends_with(0)

    def ends_with(self, code):
        self._process.join(PATIENCE)
        assert self.exitcode == code, "The worker hung, or failed by itself."
        for listener in self._listeners:
            listener.join()

    def discard(self):
        """After a failure, say where it was."""
        self.send(SHOW_STACKS)
        self._process.join(0.2)
        self._process.kill()
        self._process.join()


def _listen(client, receiver):
    with suppress(EOFError), receiver:
        while True:
            client.record(*receiver.recv())


def _work(clients, senders, url, face, pace, skew, options):
    context.time_ns = lambda: time.time_ns() + int(skew.value * 1e9)
    instrumented()
    faulthandler.register(SHOW_STACKS, sys.__stderr__)
    for client, sender in zip(clients, senders, strict=True):
        _report(client, sender)
    with FACES[face](url, **options) as store, ThreadPoolExecutor(len(clients)) as pool:
        signals = _Signals(store)
        for client in clients[1:]:
            pool.submit(_keep_calling, client, store, pace, signals)
        _keep_calling(clients[0], store, pace, signals)


def _report(client, sender):
    """Each report is one small write to a pipe, so it arrives whole or not at all."""
    record = client.record

    def report(*change):
        sender.send(change)
        record(*change)

    client.record = report


def _keep_calling(client, store, pace, signals):
    while not signals.stopping:
        try:
            if client.try_to_advance(store):
                pace.keep(client)
        except BaseException as error:
            if threading.current_thread() is threading.main_thread() and signals.caused(error):
                client.record("interruption")
            else:
                print_exc()
                os._exit(1)


class _Signals:
    """Raises only inside the library, since anywhere else it would test the client's records."""

    def __init__(self, store):
        self._store, self._raised, self._number = store, [], None
        self.stopping = False
        signal.signal(ASKED_TO_STOP, lambda *_: setattr(self, "stopping", True))
        for number in RAISED_BY:
            signal.signal(number, self._handle)

    def _handle(self, number, frame):
        if self.stopping:
            return
        self._number = number
        if isinstance(self._store, Awaited):
            self._store.cancel()
        elif _is_in_a_call(frame):
            self._raised.append(RAISED_BY[number]())
            raise self._raised[-1]

    def caused(self, error):
        self.stopping |= self._number == signal.SIGTERM
        return error in self._raised or isinstance(error, CancelledError)


def _is_in_a_call(frame):
    """But not in an import: Python would hand the half-made module to a thread waiting for it."""
    packages = {each.f_globals.get("__name__", "").split(".")[0] for each, _ in walk_stack(frame)}
    return "budgetstore" in packages and packages.isdisjoint({"importlib", "_frozen_importlib"})
