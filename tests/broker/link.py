"""A network between a client and a broker, both on loopback, that can be slow or silent."""

import socket
import threading
import time
from contextlib import contextmanager, suppress

from tests.broker import free_port


class Link:
    def __init__(self):
        self._server = socket.create_server(("127.0.0.1", 0))
        self.address, self.far_port = f"127.0.0.1:{self._server.getsockname()[1]}", free_port()
        self._rate, self._wire, self._sockets = None, threading.Lock(), []
        self._open = threading.Event()
        self._open.set()
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for end in (self._server, *self._sockets):
            _hang_up(end)

    @contextmanager
    def slowed(self, bytes_a_second):
        """All connections share the rate."""
        self._rate = bytes_a_second
        try:
            yield
        finally:
            self._rate = None

    @contextmanager
    def silenced(self):
        """Connections are accepted and nothing passes, as with a broker that hangs."""
        self._open.clear()
        try:
            yield
        finally:
            self._open.set()

    def _accept(self):
        with suppress(OSError):
            while True:
                near, _ = self._server.accept()
                try:
                    far = socket.create_connection(("127.0.0.1", self.far_port))
                except OSError:
                    near.close()
                    continue
                self._sockets += near, far
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=self._carry, args=ends, daemon=True).start()

    def _carry(self, sender, receiver):
        with suppress(OSError):
            while data := sender.recv(65536):
                self._open.wait()
                if rate := self._rate:
                    with self._wire:
                        time.sleep(len(data) / rate)
                receiver.sendall(data)
        _hang_up(receiver)


def _hang_up(end):
    with suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)
    end.close()
