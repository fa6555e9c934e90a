"""The cost of a client that connects for each request, and resumes no session."""

from harness.network import TIMEOUT_S

TITLE = "CPU per new TLS connection (a full handshake and one request)"
UNIT = "µs"
MUST, AIM = 1, 0.7


def measure(contestant, seconds):
    def connect_for(time_s):
        return contestant.run_script("one_shot.py", "repeat", contestant.host, time_s,
                                     timeout=time_s + TIMEOUT_S)

    connect_for(0.1)
    return contestant.cpu_ns_for_each(lambda: connect_for(seconds)) / 1000
