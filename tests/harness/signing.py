"""Keys that sign the log, and a forger who can recompute its hashes."""

import hashlib
import json
import re

from harness.clients import output_of


class SigningKey:
    """`private` and `public` are paths. They are made by the manual's commands."""

    def __init__(self, keymoat, name="audit", algorithm="ed25519"):
        folder = keymoat.mkdir(keymoat.folder / "signing")
        self.private, self.public = folder / f"{name}.key", folder / f"{name}.pub"
        output_of(keymoat.outside(f"openssl genpkey -algorithm {algorithm} -out {self.private} && "
                                  f"openssl pkey -in {self.private} -pubout -out {self.public}"))


def _sha256(text):
    return hashlib.sha256(text.encode()).hexdigest()


def rechain(lines):
    """One run's lines, with every number, hash and seal made right again."""
    forged, prev = [], "0" * 64
    for seq, line in enumerate(lines, 1):
        line = re.sub(r'"seq":\d+', f'"seq":{seq}', line.rstrip("\n"), count=1)
        line = re.sub(r'"prev":"\w+"', f'"prev":"{prev}"', line)
        if "seal" in json.loads(line):
            sealed = line[:line.rindex(',"seal"')]
            line = f'{sealed},"seal":"{_sha256(sealed)}"}}'
        forged.append(line + "\n")
        prev = _sha256(line)
    return forged
