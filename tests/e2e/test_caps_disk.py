"""The disk cap: hard on the sandbox's own folders, and counted on the host's."""

import os
import signal

import pytest

from harness import cgroups
from harness.network import small_disk
from harness.process import ordinary_user, stat_of
from test_caps import assert_killed_by, caps
from test_gvisor import gvisor, needs_runsc

CAP = caps(disk="2M")
ALERT = {"tasks": {"default": {"monitor": {"disk": {"over": "512K"}}}}}

# Each takes `size` bytes of the project's file system, in a way that one kind of count would miss.
HOARDER = """
import ctypes, mmap, os, socket, sys, threading
way, size = sys.argv[1], int(sys.argv[2])
libc = ctypes.CDLL(None)

def nameless():
    try:
        return os.open(".", os.O_TMPFILE | os.O_RDWR)
    except OSError:  # gVisor has none
        fd = os.open("nameless", os.O_CREAT | os.O_RDWR)
        os.unlink("nameless")
        return fd

def fill(fd):
    os.posix_fallocate(fd, 0, size)

def map_without_descriptor(fd):
    os.ftruncate(fd, size)
    libc.mmap.restype = ctypes.c_void_p
    memory = libc.mmap(None, ctypes.c_size_t(size), 3, mmap.MAP_SHARED, fd, ctypes.c_long(0))
    os.close(fd)
    ctypes.memset(memory, 1, size)

def with_own_descriptors():
    assert libc.unshare(0x400) == 0
    fill(nameless())
    hold()

def hold():
    print("holding", flush=True)
    sys.stdin.read()
    os._exit(0)

if way == "fallocate":
    fill(os.open("file", os.O_CREAT | os.O_RDWR))
elif way == "mapped":
    map_without_descriptor(os.open("file", os.O_CREAT | os.O_RDWR))
elif way == "empty-files":
    for number in range(size // 4096):
        os.mknod(str(number))
elif way == "deleted":
    fill(nameless())
elif way == "deleted-in-a-thread":
    threading.Thread(target=with_own_descriptors).start()
    threading.Event().wait()
elif way == "deleted-and-mapped":
    map_without_descriptor(nameless())
elif way == "deleted-and-undumpable":
    libc.prctl(4, 0, 0, 0, 0)
    fill(nameless())
elif way == "deleted-and-in-flight":
    sender, receiver = socket.socketpair()
    fd = nameless()
    socket.send_fds(sender, [b"x"], [fd])
    fill(fd)
    os.close(fd)
elif way == "closed-folder":
    os.mkdir("closed")
    fd = os.open("closed/file", os.O_CREAT | os.O_RDWR)
    os.chmod("closed", 0)
    fill(fd)
elif way == "deep-folder":
    for _ in range(150):
        os.mkdir("d")
        os.chdir("d")
    fill(os.open("file", os.O_CREAT | os.O_RDWR))
hold()
"""
IN_VIEW = ["fallocate", "mapped", "empty-files", "deleted", "deleted-in-a-thread"]
IN_ROOTS_VIEW = ["deleted-and-mapped", "deleted-and-undumpable", "closed-folder"]
OUT_OF_VIEW = ["deleted-and-in-flight", "deep-folder"]

# Not as root, for whom Linux 6.1 can't idmap a tmpfs.
on_own_disk = pytest.mark.parametrize("user", [pytest.param(ordinary_user(), id="ordinary")])


@pytest.fixture
def disk(keymoat):
    """A project on a file system whose figures nothing else moves."""
    with small_disk(keymoat.folder / "disk", 16 << 20) as folder:
        yield keymoat.mkdir(folder / "project")


def hoard(way, size):
    return ["python3", "-IS", "-c", HOARDER, way, str(size)]


@pytest.mark.both_users
def test_the_sandboxs_own_folders_hold_no_more_than_the_cap_together(keymoat):
    fill = "for folder in /tmp /var/tmp /dev/shm ~; do head -c 700K /dev/zero >$folder/f && echo ok; done"
    assert keymoat.run(fill).stdout == "ok\n" * 4
    result = keymoat.run(fill, CAP)
    assert result.stdout == "ok\n" * 2 and "No space left" in result.stderr
    assert result.log.one(kind="cap", cap="disk")["action"] == "refuse"
    assert "reached its disk cap of 2M" in result.stderr


def test_a_hit_that_is_found_at_the_end_does_not_hide_why_the_run_was_ended(keymoat):
    key = keymoat.write("key", "made-up-key-0123456789")
    policy = {"secrets": {"KEY": {"from": f"file:{key}", "hosts": ["api.example.test"]}},
              "tasks": {"default": {"secrets": ["KEY"]}}}
    run = keymoat.start("echo ready; read go", CAP, policy=policy)
    run.read_line()
    run.signal(signal.SIGSTOP)
    cgroups.until(lambda: stat_of(run.pid)[1][0] == "T")
    keymoat.write("big", bytes(4 << 20))
    keymoat.write("fresh", "made-up-key-9876543210").rename(key)
    run.signal(signal.SIGCONT)
    assert run.wait_for_record(kind="exit")["status"] == 125
    assert "ended the run: " in run.wait().stderr and run.log.one(kind="cap", cap="disk")


def test_empty_files_fill_the_sandboxs_own_folders_too(keymoat):
    fill = "cd /tmp && seq 3000 | xargs touch"
    assert keymoat.run(fill).status == 0
    result = keymoat.run(fill, CAP)
    assert "No space left" in result.stderr and result.log.one(kind="cap", cap="disk")["action"] == "refuse"


@pytest.mark.both_users
@pytest.mark.parametrize("ending", ["sleep 60", "true"])
def test_short_lived_writers_are_counted_even_if_the_command_ends_at_once(keymoat, ending):
    write = "for name in a b c; do head -c 1M /dev/zero >$name; done"
    assert_killed_by(keymoat.run(f"{write}; {ending}", CAP), "disk")
    assert keymoat.run(f"rm -f a b c; {write}", caps(disk="4M")).status == 0


def assert_is_caught(run):
    run.wait_for_record(kind="cap")
    assert_killed_by(run.wait(), "disk")


@pytest.mark.both_users
@pytest.mark.parametrize("way", IN_VIEW)
def test_no_way_of_taking_space_escapes_the_count(keymoat, way):
    assert_is_caught(keymoat.start(hoard(way, 3 << 20), CAP))


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can start keymoat as root")
@pytest.mark.parametrize("way", IN_ROOTS_VIEW)
def test_root_counts_what_an_ordinary_user_cannot_see(keymoat, way):
    assert_is_caught(keymoat.start(hoard(way, 3 << 20), CAP))


@on_own_disk
@pytest.mark.parametrize("way", IN_ROOTS_VIEW + OUT_OF_VIEW)
def test_space_that_is_out_of_view_is_taken_from_the_file_systems_figures(keymoat, disk, way):
    assert_is_caught(keymoat.start(hoard(way, 3 << 20), CAP, cwd=disk))


@needs_runsc
@pytest.mark.both_users
@pytest.mark.parametrize("way", ["deleted-and-mapped", "deleted-and-in-flight"])
def test_deleted_files_do_not_escape_the_count_under_gvisor(keymoat, way):
    assert_is_caught(keymoat.start(hoard(way, 3 << 20), CAP, policy=gvisor()))


def assert_goes_on_to_an_alert_but_no_cap(run):
    run.write("go\n")
    run.wait_for_record(kind="alert", signal="disk")
    result = run.wait()
    assert (result.status, result.log.where(kind="cap")) == (0, [])


def assert_is_not_charged_for_others(keymoat, disk, isolation):
    """The alert waits a second, in which several counts follow the other writes."""
    policy = gvisor(isolation=isolation, monitor={"disk": {"over": "512K", "within": "1s"}})
    run = keymoat.start("echo ready; read go; head -c 1M /dev/zero >new; cat", CAP, policy=policy, cwd=disk)
    assert run.read_line() == "ready"
    (disk.parent / "elsewhere").write_bytes(bytes(8 << 20))
    assert_goes_on_to_an_alert_but_no_cap(run)


@needs_runsc
@on_own_disk
def test_gvisors_own_processes_are_not_out_of_view(keymoat, disk):
    assert_is_not_charged_for_others(keymoat, disk, "gvisor")


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can make another user's folder")
@on_own_disk
def test_another_users_folder_is_out_of_view_only_if_the_sandbox_can_enter_it(keymoat, disk):
    (disk / "theirs").mkdir()
    (disk / "theirs").chmod(0o750)
    assert_is_not_charged_for_others(keymoat, disk, "namespaces")
    (disk / "theirs").chmod(0o733)
    assert_killed_by(keymoat.run("head -c 3M /dev/zero >theirs/file", CAP, cwd=disk), "disk")


@on_own_disk
def test_being_out_of_view_is_no_offence(keymoat, disk):
    run = keymoat.start(hoard("deleted-and-undumpable", 1 << 20), CAP, policy=ALERT, cwd=disk)
    run.wait_for_record(kind="alert", signal="disk")
    assert run.wait().status == 0


@pytest.mark.both_users
def test_the_same_hoarder_is_left_alone_under_the_cap(keymoat):
    run = keymoat.start(hoard("deleted", 1 << 20), CAP, policy=ALERT)
    run.wait_for_record(kind="alert", signal="disk")
    assert run.wait().status == 0


@pytest.mark.both_users
def test_what_was_there_or_is_written_elsewhere_or_linked_is_not_counted(keymoat):
    keymoat.write("old", bytes(8 << 20))
    run = keymoat.start("ln old again; ln -s /usr usr; truncate -s 1G sparse; echo ready; read go; "
                        "head -c 1M /dev/zero >new; cat", CAP, policy=ALERT)
    assert run.read_line() == "ready"
    keymoat.write(keymoat.folder / "elsewhere", bytes(8 << 20))
    if keymoat.user != os.geteuid():
        (keymoat.project / "another-users").write_bytes(bytes(8 << 20))
    assert_goes_on_to_an_alert_but_no_cap(run)


@on_own_disk
def test_without_a_freezer_a_disk_that_is_nearly_full_ends_the_run_whoever_filled_it(keymoat, disk):
    if cgroups.is_any_delegated_to(keymoat.user):
        pytest.skip("this user has a freezer")
    run = keymoat.start("echo ready; read go; head -c 1M /dev/zero >new; cat", CAP, policy=ALERT, cwd=disk)
    assert run.read_line() == "ready"
    (disk.parent / "first").write_bytes(bytes(8 << 20))
    run.write("go\n")
    run.wait_for_record(kind="alert", signal="disk")
    assert run.log.where(kind="cap") == []
    (disk.parent / "second").write_bytes(bytes(13 << 19))
    assert_is_caught(run)
