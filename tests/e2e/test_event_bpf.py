"""BPF objects compiled by clang: their output, their maps, and what goes wrong with them."""

import signal
import struct
import sysconfig

import pytest
from harness import ROOT, STORM_EVENT, PerfData, perf_script, require

pytestmark = [pytest.mark.tracefs, pytest.mark.program("clang")]


@pytest.fixture
def build(lab):
    def compile_as(name, *defines):
        headers = f"/usr/include/{sysconfig.get_config_var('MULTIARCH')}"
        source = ROOT / "tests/workloads/emit.bpf.c"
        lab.run("clang", "-O2", "-g", "-target", "bpf", "-idirafter", headers, *defines, "-c", source, "-o", name)
        return name

    require("no libbpf" not in lab.record("-e", "absent.o", status=129).stderr, "a build with libbpf")
    return compile_as


def record_storm(lab, *args, calls=8):
    """Returns (event name, offset, mark) for each output. The program sees other tests' storms too."""
    recorder = lab.record(*args, "--", "sh", "-c", f"echo $$; exec {lab.workload('storm')} 1 {calls}")
    data = PerfData(lab.data)
    assert data.steps_back() == 0
    return [
        (data.event_names[data.attrs.index(sample.attr)], *struct.unpack_from("<II", sample.raw))
        for sample in data.samples(int(recorder.stdout))
        if sample.attr.type == 1
    ]


def test_output_is_recorded_in_order_with_other_events(lab, build):
    outputs = record_storm(lab, "-e", build("emit.bpf.o"), "-e", STORM_EVENT, calls=1000)
    assert outputs == [("out", number, 0) for number in range(1000)]
    assert sum("BPF output" in line for line in perf_script(lab.data)) >= 1000


def test_map_terms_apply_from_the_first_event(lab, build):
    terms = "map:marks.value=11,map:marks.value[0,2...2]=0x20,map:out.event=evt"
    outputs = record_storm(lab, "-e", "bpf-output/name=evt/", "-e", f"{lab.dir / build('emit.bpf.o')}/{terms}/")
    assert outputs == [("evt", number, 11 if number % 2 else 32) for number in range(8)]
    assert PerfData(lab.data).event_names == ["evt", "dummy:HG"]


def test_objects_share_one_stdout(lab, build):
    name = build("print.o", "-DOUTPUT=__bpf_stdout__")
    outputs = record_storm(lab, "-a", "-e", f"{name}/map:marks.value=1/,./{name}/map:marks.value=2/")
    assert outputs == [("__bpf_stdout__", number, mark) for number in range(8) for mark in (1, 2)]
    assert PerfData(lab.data).event_names == ["__bpf_stdout__", "dummy:HG"]


def test_output_from_outside_the_target_has_its_name(lab, build):
    outsider = lab.hold("storm", 1, 3)
    recorder = lab.start("-e", build("emit.bpf.o"), "--", "sleep", 1000)
    outsider.go().wait()
    recorder.stop(signal.SIGTERM)
    lines = [line.split() for line in perf_script(lab.data, "-F", "comm,pid")]
    assert [comm for comm, pid in lines if int(pid) == outsider.pid] == ["storm"] * 3


def test_a_verifier_refusal_shows_its_log(lab, build):
    stderr = lab.record("-e", build("unsafe.o", "-DUNSAFE"), "--", "true", status=255).stderr
    assert "call bpf_map_lookup_elem" in stderr
    assert "refuses a program in unsafe.o" in stderr.splitlines()[-1] and "invalid mem access" in stderr.splitlines()[-1]
    assert not lab.data.exists()


def test_mistakes_are_named(lab, build):
    build("emit.o")
    (lab.dir / "text.o").write_text("not an object")
    for event, status, words in [
        ("text.o", 129, "not a BPF object"),
        ("emit.o/map:mark.value=1/", 129, "no map 'mark'; it has"),
        ("emit.o/map:marks.value[4]=1/", 129, "has 4 entries"),
        ("emit.o/map:marks.value=0x100000000/", 129, "does not fit"),
        ("emit.o/map:out.value=1/", 129, "takes no value"),
        ("emit.o/map:marks.event=evt/", 129, "takes no event"),
        ("emit.o/map:out.event=evt/", 129, "-e bpf-output/name=evt/"),
        (build("astray.o", '-DPLACE="tp/no/such"'), 255, "cannot attach on_lseek"),
        (build("nowhere.o", '-DPLACE="tracepoint"'), 255, "no program that can be attached"),
    ]:
        assert words in lab.record("-e", event, "--", "true", status=status).stderr
        assert not lab.data.exists()
    assert "CAP_BPF" in lab.record("-e", "emit.o", "--", "true", status=255, user=True).stderr
