"""The cost of bulk text from a secret's host, all of which keymoat searches for the key."""

import re

from bench import stage, wrk

CONNECTIONS, RECORD_BYTES = 4, 16384
TITLE = "CPU per MB of base64 text downloaded"
UNIT = "ms"
MUST, AIM = 1, 0.7


def measure(contestant, seconds):
    warm_up = contestant.run_script("one_shot.py", "repeat", contestant.host, 0)
    before_ns = contestant.cpu_ns()
    wrk.start(contestant, CONNECTIONS, seconds, "/download")
    totals = wrk.finish(contestant, seconds, stage.DOWNLOAD_BYTES)
    spent_ns = contestant.cpu_ns() - before_ns
    contestant.require_logged(warm_up + totals.requests)
    return spent_ns / totals.bytes  # ns for a byte is ms for a MB


def cipher_alone(the_stage, _seconds):
    """A proxy decrypts each byte and encrypts it again, which in GCM cost the same."""
    with the_stage.workplace() as place, stage.on_cores(stage.PROXY_CORES):
        speed = place.outside(f"openssl speed -mr -seconds 1 -bytes {RECORD_BYTES} -evp aes-128-gcm")
    bytes_a_second = re.search(r"^\+F:.*:([\d.]+)$", speed.stdout, re.MULTILINE)
    assert bytes_a_second, f"openssl gave no speed: {speed}"
    return 2e9 / float(bytes_a_second[1])


SAMPLERS = {"the cipher alone": cipher_alone}
