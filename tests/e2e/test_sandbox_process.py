"""The command as a process: its status, privileges, descriptors, signals and end."""

import os
import select
import signal
import socket

import pytest

from harness.network import TIMEOUT_S
from harness.process import descendants

pytestmark = pytest.mark.both_users

CAP_WAKE_ALARM = 35  # it grants nothing in a user namespace
NAMESPACES = [f"/proc/self/ns/{kind}" for kind in ("user", "net", "pid", "mnt", "ipc", "uts", "cgroup")]
WAITS = "echo ready; exec cat"


def fields_of(status_text):
    lines = (line.partition(":") for line in status_text.splitlines())
    return {name: value.split() for name, _, value in lines}


def started(keymoat, command=WAITS, **settings):
    run = keymoat.start(command, **settings)
    assert run.read_line() == "ready"
    return run


def test_streams_and_status_are_the_commands(keymoat):
    result = keymoat.run("cat; echo oops >&2; exit 3", input=b"hello")
    assert (result.status, result.stdout, result.stderr) == (3, "hello", "oops\n")


def test_death_by_a_signal_is_128_plus_its_number(keymoat):
    assert keymoat.run("kill -KILL $$").status == 128 + signal.SIGKILL


@pytest.mark.parametrize("name, status, message", [("missing\x1b", 127, "missing\\x1b: not found"),
                                                   ("./data", 126, "cannot execute ./data")])
def test_a_command_that_cannot_start_is_named(keymoat, name, status, message):
    keymoat.write("data", "")
    result = keymoat.run([name])
    assert (result.status, result.stdout) == (status, "")
    assert message in result.stderr


def test_arguments_and_variables_keep_their_bytes(keymoat):
    result = keymoat.run(["sh", "-c", 'printf "%s|" "$@" "$TZ"', "sh", "", b"\xff\n"], env={"TZ": "\udcfe"})
    assert result.stdout.encode(errors="surrogateescape") == b"|\xff\n|\xfe|"


def test_no_process_inside_has_the_users_other_variables(keymoat):
    look = "cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline"
    assert "made-up-value" in keymoat.outside(look, env={"PRIVATE": "made-up-value"}).stdout
    inside = keymoat.run(look, env={"PRIVATE": "made-up-value", "LC_TIME": "C"}).stdout
    assert "made-up-value" not in inside and "LC_TIME=C" in inside


def test_every_namespace_is_new(keymoat):
    inside, outside = (set(run(["readlink", *NAMESPACES]).stdout.split())
                       for run in (keymoat.run, keymoat.outside))
    assert len(inside) == len(NAMESPACES) and not inside & outside


@pytest.mark.parametrize("process, permitted", [("self", 0), ("1", 1 << CAP_WAKE_ALARM)], ids=["self", "1"])
def test_there_are_no_privileges(keymoat, process, permitted):
    status = fields_of(keymoat.run(["cat", f"/proc/{process}/status"]).stdout)
    assert {int(status[f"Cap{kind}"][0], 16) for kind in ("Inh", "Eff", "Bnd", "Amb")} == {0}
    assert int(status["CapPrm"][0], 16) == permitted
    assert (status["NoNewPrivs"], status["Seccomp"]) == (["1"], ["2"])
    assert "0" not in status["Uid"]


def test_init_cannot_be_inspected_or_killed(keymoat):
    result = keymoat.run("kill -KILL 1; kill -TERM 1; ls /proc/$$/fd/0 && ! ls /proc/1/fd")
    assert result.status == 0 and "Permission denied" in result.stderr


def test_the_user_has_a_name_and_a_home(keymoat):
    result = keymoat.run('id -gn && getent passwd "$(whoami)"')
    assert result.status == 0 and f":{keymoat.home}:" in result.stdout


def test_only_root_gets_a_spare_id(keymoat, user):
    run = started(keymoat, **({"extra_groups": [42]} if user == 0 else {}))
    run.write("running\n")
    run.read_line()
    with open(f"/proc/{run.child('cat')}/status") as command, open(f"/proc/{run.proxy_pid}/status") as proxy:
        command, proxy = fields_of(command.read()), fields_of(proxy.read())
    if user == 0:
        assert command["Groups"] == [] and not {"0", *proxy["Uid"]} & {*command["Uid"], *command["Gid"]}
    else:
        assert set(command["Uid"]) == {str(user)}


def test_only_the_standard_descriptors_are_inherited(keymoat):
    with open(keymoat.write(keymoat.home / "private", "")) as private:
        look, extra = "ls /proc/$$/fd; :", {"pass_fds": [private.fileno()]}
        assert str(private.fileno()) in keymoat.outside(look, **extra).stdout.split()
        assert keymoat.run(look, **extra).stdout.split() == ["0", "1", "2"]


def test_dev_stdout_opens_on_a_pipe(keymoat):
    result = keymoat.run("cat /dev/stdin > /dev/stdout; echo err > /dev/stderr", input=b"out")
    assert (result.stdout, result.stderr) == ("out", "err\n")


WAYS_OUT = {
    "a directory": lambda folder: os.open(folder, os.O_RDONLY),
    "an O_PATH descriptor": lambda folder: os.open(folder, os.O_PATH),
    "a namespace": lambda _: os.open("/proc/self/ns/net", os.O_RDONLY),
    "a handle on a process": lambda _: os.pidfd_open(os.getpid()),
    "a network socket": lambda _: socket.socket().detach(),
    "a datagram socket": lambda _: socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM).detach(),
    "an unconnected socket": lambda _: socket.socket(socket.AF_UNIX).detach(),
}


@pytest.mark.parametrize("kind", WAYS_OUT)
def test_a_standard_descriptor_that_leads_out_is_refused(keymoat, kind):
    descriptor = WAYS_OUT[kind](keymoat.home)
    result = keymoat.run("echo ran", stdin=descriptor)
    os.close(descriptor)
    assert (result.status, result.stdout) == (125, "")
    assert f"standard input is {kind}" in result.stderr


def test_a_connected_unix_socket_is_a_fine_standard_descriptor(keymoat):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        ours.sendall(b"line\n")
        assert keymoat.run("head -n1", stdin=theirs).stdout == "line\n"


def test_ignored_and_blocked_signals_are_not_inherited(keymoat):
    def disturb():
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGALRM])

    def masks(run):
        status = fields_of(run(["cat", "/proc/self/status"], preexec_fn=disturb).stdout)
        return int(status["SigIgn"][0], 16), int(status["SigBlk"][0], 16)

    assert all(masks(keymoat.outside))
    assert masks(keymoat.run) == (0, 0)


def test_signals_are_passed_on(keymoat):
    names = ["INT", "HUP", "QUIT", "USR1", "USR2", "WINCH"]

    def heed_all():
        for name in names:
            signal.signal(signal.Signals[f"SIG{name}"], signal.SIG_DFL)

    traps = "".join(f"trap 'echo {name}' {name}; " for name in names)
    run = started(keymoat, traps + "sleep 99 & echo ready; until wait; do :; done", preexec_fn=heed_all)
    for name in names:
        run.signal(signal.Signals[f"SIG{name}"])
        assert run.read_line() == name
    run.signal(signal.SIGTERM)
    assert run.wait().status == 128 + signal.SIGTERM


def test_a_hangup_under_nohup_is_not_passed_on(keymoat):
    run = started(keymoat, "echo ready; exec sleep 99",
                  preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN))
    run.signal(signal.SIGHUP)
    run.signal(signal.SIGTERM)
    assert run.wait().status == 128 + signal.SIGTERM


def test_a_signal_to_the_process_group_stays_inside(keymoat):
    caller = ["sh", "-c", 'trap "echo hit" TERM; "$@" sh -c "kill -TERM 0"; echo $?', "sh"]
    assert keymoat.outside(caller).stdout == "hit\n143\n"
    assert keymoat.outside([*caller, keymoat.binary, "run", "--"]).stdout == "143\n"


def test_orphans_are_reaped(keymoat):
    result = keymoat.run("for i in $(seq 200); do (true &); done; "
                         "until set -- /proc/[0-9]*; [ $# = 2 ]; do :; done; exit 7")
    assert result.status == 7


def watch_all_below(run):
    return [open(os.pidfd_open(pid), "rb", buffering=0) for pid in descendants(run.pid)]


def have_all_ended(watched, timeout):
    ended = [select.select([process], [], [], timeout)[0] for process in watched]
    for process in watched:
        process.close()
    return len(ended) >= 3 and all(ended)


def test_nothing_outlives_the_command(keymoat):
    run = started(keymoat, "setsid sleep 99 & " + WAITS)
    watched = watch_all_below(run)
    assert run.wait().status == 0
    assert have_all_ended(watched, timeout=0)


def test_sigkill_leaves_nothing(keymoat):
    policy = keymoat.write("config/policy.yaml", "version: 1\n")
    before = sorted(keymoat.project.rglob("*"))
    run = started(keymoat, "setsid sleep 99 & echo ready; sleep 99", policy=policy)
    watched = watch_all_below(run)
    run.signal(signal.SIGKILL)
    assert have_all_ended(watched, TIMEOUT_S)
    assert sorted(keymoat.project.rglob("*")) == before
    with open("/proc/self/mountinfo") as mounts:
        assert str(keymoat.project) not in mounts.read()


def test_the_sandbox_ends_with_the_proxy(keymoat):
    run = started(keymoat, "echo ready; sleep 99")
    os.kill(run.proxy_pid, signal.SIGKILL)
    result = run.wait()
    assert result.status == 125 and "lost the proxy" in result.stderr


def test_the_end_of_a_failed_launch_is_on_record(keymoat):
    assert keymoat.run(["missing"]).log.one(kind="exit")["status"] == 127


def test_denials_are_summed_up_with_their_option_unless_quiet(keymoat):
    fetch = "curl -so /dev/null https://denied.example.test/"
    summary = keymoat.run(f"{fetch}; {fetch}").stderr
    assert "denied denied.example.test:443 (host-not-allowed" in summary
    assert "--allow denied.example.test" in summary
    assert keymoat.run(fetch, ["--quiet"]).stderr == ""


@pytest.mark.parametrize("helper", ["keymoat-proxy", "keymoat-keeper"])
def test_the_death_of_a_helper_is_told(keymoat, helper):
    run = keymoat.start("echo ready; cat")
    run.read_line()
    os.kill(run.child(helper), signal.SIGKILL)
    assert f"keymoat: {helper} died of signal 9 (Killed)\n" in run.wait().stderr
    assert keymoat.run("true").stderr == ""
