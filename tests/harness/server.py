"""What all mock servers share: listening, a thread for each connection, waiting and a clean stop."""

import contextlib
import socket
import threading
import traceback

from harness import network


def shut_down(sock):
    """Wakes whoever is blocked on the socket. Goes around TLS, which another thread may be using."""
    with contextlib.suppress(OSError):
        socket.socket.shutdown(sock, socket.SHUT_RDWR)


class Server:
    def __init__(self):
        self.stopping = threading.Event()
        self._changed = threading.Condition()
        self._sockets = set()
        self._threads = []
        self._faults = []
        self._addresses = contextlib.ExitStack()

    def wait_for(self, condition, timeout=network.TIMEOUT_S):
        """Waits until `condition()`, a question about this server's records, is true; returns its value."""
        with self._changed:
            value = self._changed.wait_for(condition, timeout)
        assert value, f"the mock did not see what was awaited within {timeout} s"
        return value

    def announce(self):
        """Tells `wait_for` that the records have changed."""
        with self._changed:
            self._changed.notify_all()

    def close(self):
        """Stops, and fails if one of the server's threads did."""
        with self._changed:
            self.stopping.set()
            for sock in self._sockets:
                shut_down(sock)
        for thread in self._threads:
            thread.join(network.TIMEOUT_S)
        self._addresses.close()
        assert not any(thread.is_alive() for thread in self._threads), "a mock's handler never returned"
        assert not self._faults, "a mock failed:\n" + "\n".join(self._faults)

    def _bind(self, address, port, kind):
        self._addresses.enter_context(network.local_address(address))
        sock = socket.socket(network.family_of(address), kind)
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        sock.bind((address, port))
        return sock

    def _listen(self, address, port, serve):
        """Calls `serve(socket)` in a new thread for each TCP connection."""
        def accept(listener):
            while not self.stopping.is_set():
                self._spawn(serve, listener.accept()[0])

        listener = self._bind(address, port, socket.SOCK_STREAM)
        listener.listen(socket.SOMAXCONN)
        self._spawn(accept, listener)

    def _spawn(self, work, sock):
        def run():
            with self._owning(sock):
                work(sock)

        self._start(run)

    def _start(self, work, *arguments):
        def run():
            try:
                work(*arguments)
            except (OSError, EOFError):
                pass  # peers may hang up at any time
            except BaseException:
                self._faults.append(traceback.format_exc())

        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        self._threads.append(thread)

    @contextlib.contextmanager
    def _owning(self, sock):
        """Closes the socket afterwards, and lets `close` interrupt its use meanwhile."""
        with self._changed:
            self._sockets.add(sock)
            if self.stopping.is_set():
                shut_down(sock)
        try:
            yield sock
        finally:
            with self._changed:
                self._sockets.discard(sock)
                sock.close()
