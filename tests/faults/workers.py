"""A client in a process of its own, whose receipts outlive it."""

import threading
from contextlib import suppress
from dataclasses import replace

from tests.faults.traffic import FACES
from tests.support.processes import CONTEXT


class Worker:
    def __init__(self, client, url, face="sync"):
        self._client = client
        self._receiver, sender = CONTEXT.Pipe(duplex=False)
        resumed = replace(client, receipts=client.receipts[-1:], unknown=0)
        with sender:
            self._process = CONTEXT.Process(
                target=_call_for_ever, args=(resumed, url, face, sender)
            )
            self._process.start()
        self._listener = threading.Thread(target=self._listen)
        self._listener.start()

    def _listen(self):
        with suppress(EOFError), self._receiver:
            while True:
                decision, unknown = self._receiver.recv()
                self._client.unknown += unknown
                self._client.acknowledge(decision)

    def kill(self):
        self._process.kill()
        self._process.join()
        self._listener.join()
        assert self._process.exitcode == -9, "The worker had already failed by itself."


def _call_for_ever(client, url, face, sender):
    with FACES[face](url) as store:
        while True:
            receipts = len(client.receipts)
            if client.try_to_advance(store):
                sender.send((next(iter(client.receipts[receipts:]), None), client.unknown))
                client.unknown = 0
