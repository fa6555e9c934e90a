"""What can be told of the systemd unit without starting it. tests/vm/test_service.py starts it."""

UNIT = "/usr/lib/systemd/system/keymoat.service"


def test_systemd_verifies_the_unit_and_would_not_a_misspelt_one(installed):
    assert installed.output_of(f"systemd-analyze verify {UNIT} 2>&1") == ""
    installed.output_of(f"sed s/ProtectHome/ProtectHomes/ {UNIT} >misspelt.service")
    assert "ProtectHomes" in installed.run("systemd-analyze verify ./misspelt.service").stderr


def test_the_units_exposure_is_low(installed):
    score = "systemd-analyze security --offline=true --threshold=15"  # in tenths
    installed.output_of(f"{score} {UNIT}")
    installed.output_of(f"sed /^SystemCall/d {UNIT} >unfiltered.service")
    assert installed.run(f"{score} ./unfiltered.service").status == 1


def test_logrotate_reads_its_file(installed):
    told = installed.output_of("logrotate --debug /etc/logrotate.d/keymoat 2>&1")
    assert "/var/log/keymoat/audit.jsonl" in told and "error" not in told
