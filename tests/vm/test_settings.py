"""The recorder under the kernel settings that limit it."""

import re

import pytest

from harness import STORM_EVENT, PerfData, check_storm
from harness.naming import KERNEL, named_samples


def record_spin(lab, *options, **keywords):
    return lab.record("-F", 200, *options, "--", lab.workload("spin"), 300, **keywords)


def spin_samples(lab, **options):
    pids = {record.pid for record in PerfData(lab.data).records("COMM") if record.comm == "spin"}
    return named_samples(lab.data, pids, **options)


@pytest.mark.parametrize("level", [-1, 0, 1, 2])
def test_a_user_records_as_much_as_the_paranoid_level_allows(lab, kernel, level):
    kernel.sysctl("kernel.perf_event_paranoid", level)
    assert "kallsyms" not in record_spin(lab, "-g", user=True).stderr
    assert any(sample.symbol == "spin_hot" for sample in spin_samples(lab))
    data = PerfData(lab.data)
    assert ("exclude_kernel" in data.attrs[0].flags) == (level == 2)
    assert any(record.filename.startswith(KERNEL) for record in data.records("MMAP")) == (level < 2)

    system_wide = record_spin(lab, "-a", user=True, status=0 if level <= 0 else 255)
    if level <= 0:
        assert any(sample.symbol == "spin_hot" for sample in spin_samples(lab))
    else:
        assert re.search(rf"perf_event_paranoid\D+{level}", system_wide.stderr)


def test_debians_own_paranoid_level_is_named_as_the_cause(lab, kernel):
    kernel.sysctl("kernel.perf_event_paranoid", 3)
    assert re.search(r"perf_event_paranoid\D+3", record_spin(lab, user=True, status=255).stderr)
    assert not lab.data.exists()
    record_spin(lab)


def test_hidden_kernel_addresses_get_a_warning_and_user_code_keeps_its_names(lab, kernel):
    kernel.sysctl("kernel.kptr_restrict", 2)
    assert "kptr_restrict" in record_spin(lab).stderr
    assert any(sample.symbol == "spin_hot" for sample in spin_samples(lab, allow="."))


@pytest.mark.tracefs
def test_io_uring_refused_by_sysctl_gives_the_same_records(lab, kernel):
    kernel.sysctl("kernel.io_uring_disabled", 2)
    storm = lab.hold("storm", 2, 20000)
    recorder = lab.start("-v", "-a", "-e", STORM_EVENT)
    storm.go().wait()
    recorder.stop()
    check_storm(lab.data, storm.pid, 2, 20000)
    assert re.search("io_uring.*plain|plain.*io_uring", recorder.stderr)
