"""Either end of an HTTP/2 connection, on python3-h2, for use from several threads."""

import collections
import contextlib
import os
import select
import ssl
import threading

import h2.config
import h2.connection
import h2.events
import h2.exceptions
import h2.settings
from h2.settings import SettingCodes

from harness.call import BLOCK_BYTES, message_of, pairs_of
from harness.network import TIMEOUT_S

WINDOW_BYTES = 1 << 20
_WOULD_BLOCK = (BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError)
_HEADS = (h2.events.RequestReceived, h2.events.ResponseReceived, h2.events.InformationalResponseReceived)


def text_of(fields):
    return [(name.decode("latin-1"), value.decode("latin-1")) for name, value in fields]


class Stream:
    """Its window reopens only as `pieces` is read. Once it is reset, its methods raise a ConnectionError."""

    def __init__(self, session, number):
        self.id = number
        self.trailers = None
        self.has_ended = False  # the peer's side
        self.is_only_a_head = False  # the frame of its head ended it
        self.reset_code = None
        self.changed = threading.Condition(session.lock)
        self._session = session
        self._heads = collections.deque()
        self._data = collections.deque()
        self._unacknowledged = 0

    @property
    def is_cut(self):
        return self.reset_code is not None or self._session.is_closed

    def take(self, event):
        if isinstance(event, _HEADS):
            self._heads.append(event.headers)
            self.is_only_a_head = getattr(event, "stream_ended", None) is not None
        elif isinstance(event, h2.events.DataReceived) and event.data:
            self._data.append(event.data)
        elif isinstance(event, h2.events.TrailersReceived):
            self.trailers = message_of(text_of(event.headers))
        elif isinstance(event, h2.events.StreamEnded):
            self.has_ended = True
        elif isinstance(event, h2.events.StreamReset):
            self.reset_code = event.error_code
        self.changed.notify_all()

    def wait_for(self, condition, changed=None):
        with self.changed:
            if not (changed or self.changed).wait_for(lambda: self.is_cut or condition(), TIMEOUT_S):
                raise TimeoutError(f"nothing came on stream {self.id}")
            if self.is_cut and not condition():
                raise ConnectionResetError(f"stream {self.id} was cut with {self.reset_code!r}")

    def next_head(self):
        self.wait_for(lambda: self._heads)
        return self._heads.popleft()

    def pieces(self):
        while True:
            self.wait_for(lambda: self._data or self.has_ended)
            with self.changed:
                piece = b"".join(self._data)
                self._data.clear()
            if not piece:
                return
            self._acknowledge(len(piece))
            yield piece

    def send_head(self, fields, is_last=False):
        pairs = [(name, str(value)) for name, value in pairs_of(fields)]
        with self._session.acting() as connection:
            connection.send_headers(self.id, pairs, is_last)

    def write(self, data):
        while data:
            self.wait_for(lambda: not self.is_cut and self._room() > 0, self._session.has_room)
            with self._session.acting() as connection:
                while data and (size := min(self._room(), connection.max_outbound_frame_size)) > 0:
                    connection.send_data(self.id, data[:size])
                    data = memoryview(data)[size:]

    def end(self, trailers=()):
        if trailers:
            self.send_head(trailers, is_last=True)
        else:
            with self._session.acting() as connection:
                connection.end_stream(self.id)

    def reset(self, code):
        with contextlib.suppress(ConnectionError), self._session.acting() as connection:
            self.reset_code = code
            connection.reset_stream(self.id, code)

    def _room(self):
        if len(self._session.unsent) > BLOCK_BYTES:
            return 0
        return self._session.connection.local_flow_control_window(self.id)

    def _acknowledge(self, size):
        self._unacknowledged += size
        if self._unacknowledged >= WINDOW_BYTES // 4 and not self.has_ended:
            with contextlib.suppress(ConnectionError, KeyError), self._session.acting() as connection:
                connection.increment_flow_control_window(self._unacknowledged, self.id)
            self._unacknowledged = 0


class Session:
    """`run` is its one reader. h2 raises there if the peer breaks the protocol."""

    def __init__(self, sock, on_request=None, max_streams=1000):
        self.lock = threading.RLock()
        self.has_room = threading.Condition(self.lock)
        self.streams = {}
        self.unsent = bytearray()
        self.is_closed = False
        self._socket = sock
        self._on_request = on_request
        self._waker = os.eventfd(0, os.EFD_CLOEXEC)
        sock.setblocking(False)
        is_client = on_request is None
        self.connection = h2.connection.H2Connection(
            h2.config.H2Configuration(is_client, normalize_inbound_headers=False))
        self.connection.local_settings = h2.settings.Settings(is_client, {
            SettingCodes.INITIAL_WINDOW_SIZE: WINDOW_BYTES, SettingCodes.MAX_CONCURRENT_STREAMS: max_streams})
        self.connection.decoder.max_header_list_size = WINDOW_BYTES
        with self.acting() as connection:
            connection.initiate_connection()
            self._keep_window_open()

    @contextlib.contextmanager
    def acting(self):
        """Lends h2's connection, and then sends what that left to send."""
        with self.lock:
            if self.is_closed:
                raise ConnectionResetError("the connection is closed")
            try:
                yield self.connection
            except h2.exceptions.NoSuchStreamError as error:
                raise ConnectionResetError("the stream is closed") from error
            self._flush()
            if self.unsent:
                os.eventfd_write(self._waker, 1)

    def send_frame(self, frame):
        """Sends a hyperframe frame that h2 need not know of."""
        with self.acting() as connection:
            self.unsent += connection.data_to_send() + frame.serialize()

    def run(self):
        try:
            with contextlib.suppress(OSError):
                while self._turn():
                    pass
        finally:
            with self.lock:
                self.is_closed = True
                os.close(self._waker)
                for waiters in self.has_room, *(stream.changed for stream in self.streams.values()):
                    waiters.notify_all()

    def _turn(self):
        poll = select.poll()
        poll.register(self._waker, select.POLLIN)
        poll.register(self._socket, select.POLLIN | (select.POLLOUT if self.unsent else 0))
        if self._waker in dict(poll.poll()):
            os.eventfd_read(self._waker)
        with self.lock:
            with contextlib.suppress(*_WOULD_BLOCK):
                while data := self._socket.recv(BLOCK_BYTES):
                    if not all(map(self._take, self.connection.receive_data(data))):
                        break
                return False
            self._keep_window_open()
            self._flush()
            self.has_room.notify_all()
        return True

    def _take(self, event):
        if isinstance(event, h2.events.RequestReceived):
            self.streams[event.stream_id] = Stream(self, event.stream_id)
        if stream := self.streams.get(getattr(event, "stream_id", None)):
            stream.take(event)
        if isinstance(event, h2.events.RequestReceived):
            self._on_request(stream)
        return not isinstance(event, h2.events.ConnectionTerminated)

    def _keep_window_open(self):
        if self.connection.inbound_flow_control_window < 1 << 29:
            self.connection.increment_flow_control_window(1 << 30)

    def _flush(self):
        self.unsent += self.connection.data_to_send()
        with contextlib.suppress(*_WOULD_BLOCK):
            while self.unsent:
                del self.unsent[:self._socket.send(self.unsent[:BLOCK_BYTES])]
