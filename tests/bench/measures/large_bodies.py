"""The proxy's size while a body far larger than itself passes to a peer that can't keep up."""

import time

from bench.figure import Figure
from bench.scene import VERSIONS, Scene
from harness.call import numbered_blocks, sha256_of
from harness.usage import MIB, peak_resident_bytes

BODY_BYTES = 1024 * MIB
PAUSE_S, PAUSE_EVERY_BYTES = 0.1, 32 * MIB
TITLE = f"The proxy's peak memory while {BODY_BYTES // MIB} MiB pass to a slow peer"
TARGET_MIB = 32


def slowly(pieces):
    unpaused = 0
    for piece in pieces:
        yield piece
        unpaused += len(piece)
        if unpaused >= PAUSE_EVERY_BYTES:
            time.sleep(PAUSE_S)
            unpaused = 0


def upload(scene):
    @scene.origin.on("/")
    def _(exchange):
        exchange.reply(200, sha256_of(slowly(exchange.body_blocks())))
        exchange.hang_up()

    call = scene.connect().begin("/", "PUT", scene.headers, BODY_BYTES)
    for block in numbered_blocks(BODY_BYTES):
        call.write(block)
    call.end()
    return call.response().body.decode()


def download(scene):
    scene.origin.on("/")(lambda exchange: exchange.reply(200, numbered_blocks(BODY_BYTES)))
    call = scene.connect().send(headers=scene.headers)
    call.head()
    return sha256_of(slowly(call.pieces))


def figures(stage, _arguments):
    sent = sha256_of(numbered_blocks(BODY_BYTES))
    for version in VERSIONS:
        for transfer in upload, download:
            with Scene(stage, version) as scene:
                assert transfer(scene) == sent, f"the {version} {transfer.__name__} arrived with another hash"
                peak_bytes = peak_resident_bytes(scene.proxy_pid)
                scene.require_relayed(1)
            yield Figure.under(TARGET_MIB, f"{version} {transfer.__name__}", peak_bytes / MIB, "MiB")
