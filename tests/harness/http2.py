"""HTTP/2 clients: one that keeps to the protocol, and one that sends any frames."""

import concurrent.futures
import contextlib

import hpack
from h2.errors import ErrorCodes
from hyperframe import frame as frames

from harness.call import Broken, Call, Client, Response, message_of, pairs_of
from harness.http2_session import Session, Stream, text_of
from harness.network import TIMEOUT_S
from harness.server import shut_down

PREFACE = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"
_FRAME_BYTES, _FRAME_HEADER_BYTES = 1 << 14, 9


def _response_of(fields):
    (_, status), *rest = fields
    return Response(int(status), message_of(rest))


@contextlib.contextmanager
def _telling_of_breaks():
    try:
        yield
    except ConnectionError as error:
        raise Broken from error


class Http2Call(Call):
    """Writing to a stream that was reset does nothing: the response shows what happened."""

    def __init__(self, stream):
        self.stream = stream
        self.pieces = self._body()

    @property
    def trailers(self):
        return self.stream.trailers

    def write(self, data):
        with contextlib.suppress(ConnectionError):
            self.stream.write(data)

    def end(self, trailers=()):
        with contextlib.suppress(ConnectionError):
            self.stream.end(trailers)

    def abort(self):
        self.stream.reset(ErrorCodes.CANCEL)

    def head(self):
        with _telling_of_breaks():
            return _response_of(text_of(self.stream.next_head()))

    def _body(self):
        with _telling_of_breaks():
            yield from self.stream.pieces()


class Http2(Client):
    def __init__(self, sock, host, scheme):
        self.socket = sock
        self.session = Session(sock)
        self._defaults = {":scheme": scheme, ":authority": host}
        self._threads = concurrent.futures.ThreadPoolExecutor(1)
        self._reading = self._threads.submit(self.session.run)

    def begin(self, path="/", method="GET", headers=(), length=0):
        """`headers` may replace :authority and :scheme."""
        pairs = pairs_of(headers) + ([("content-length", length)] if length else [])
        pseudo = {":method": method, ":path": path, **self._defaults,
                  **{name: value for name, value in pairs if name.startswith(":")}}
        with self.session.acting() as connection:
            stream = Stream(self.session, connection.get_next_available_stream_id())
            self.session.streams[stream.id] = stream
            stream.send_head([*pseudo.items(), *(pair for pair in pairs if pair[0] not in pseudo)],
                             is_last=length == 0)
        return Http2Call(stream)

    def close(self):
        """Fails if the peer broke the protocol."""
        shut_down(self.socket)
        self._reading.result(TIMEOUT_S)
        self._threads.shutdown()
        self.socket.close()


class Frames:
    """A client's connection after its preface. It checks nothing, and answers nothing by itself."""

    def __init__(self, sock):
        self.socket = sock
        self.encoder = hpack.Encoder()
        self.settings = {}  # the peer's
        self._decoder = hpack.Decoder(max_header_list_size=1 << 20)
        self._outcomes = {}
        sock.sendall(PREFACE + frames.SettingsFrame().serialize())

    def head(self, stream, fields, is_last=True):
        """The frames that carry these fields."""
        block = self.encoder.encode(fields, huffman=False)
        first, *rest = (block[at:at + _FRAME_BYTES] for at in range(0, len(block), _FRAME_BYTES))
        made = [frames.HeadersFrame(stream, first, flags=["END_STREAM"] if is_last else []),
                *(frames.ContinuationFrame(stream, part) for part in rest)]
        made[-1].flags.add("END_HEADERS")
        return made

    def send(self, *made):
        self.socket.sendall(b"".join(each.serialize() for each in made))

    def outcome(self, stream):
        """The first of: (status, keymoat's code), ("reset", code), ("goaway", code) or ("closed", None)."""
        while not (found := self._outcomes.get(stream) or self._outcomes.get(0)):
            try:
                self._note(self._read_frame())
            except TimeoutError:
                raise
            except (OSError, EOFError):
                self._outcomes[0] = "closed", None
        return found

    def _note(self, frame):
        if isinstance(frame, frames.HeadersFrame):
            self._outcomes.setdefault(frame.stream_id, _response_of(self._decoder.decode(frame.data)).refusal)
        elif isinstance(frame, frames.RstStreamFrame):
            self._outcomes.setdefault(frame.stream_id, ("reset", ErrorCodes(frame.error_code).name))
        elif isinstance(frame, frames.GoAwayFrame):
            self._outcomes[0] = "goaway", ErrorCodes(frame.error_code).name
        elif isinstance(frame, frames.SettingsFrame):
            self.settings.update(frame.settings)

    def _read_frame(self):
        frame, length = frames.Frame.parse_frame_header(self._read(_FRAME_HEADER_BYTES))
        frame.parse_body(self._read(length))
        return frame

    def _read(self, size):
        data = b""
        while len(data) < size:
            if not (more := self.socket.recv(size - len(data))):
                raise EOFError
            data += more
        return memoryview(data)
