"""fastread push, against stand-ins for Pyroscope that the tests start on loopback."""

import base64
import json
import os
import re
import shlex
import socket
import ssl
import time

import pytest

from harness import ROOT
from made_up import CONTEXT_USER, HOSTNAME, KERNEL, PERIOD, MadeUp, MadeUpRotated
from pprof import Pprof
from pyroscope import DROP, HANG, PATH, Pyroscope

A, B = 0x1000, 0x2000
EVENT_DESC = 12
SECRET = "s3cr:et/+="
BASIC = "Basic " + base64.b64encode(f"123:{SECRET}".encode()).decode()
USER, PASSWORD = "PYROSCOPE_BASIC_AUTH_USER", "PYROSCOPE_BASIC_AUTH_PASSWORD"
TOKEN, TENANT = "PYROSCOPE_AUTH_TOKEN", "PYROSCOPE_TENANT_ID"


@pytest.fixture(autouse=True)
def no_settings_of_the_callers(monkeypatch):
    for name in list(os.environ):
        if name.startswith("PYROSCOPE_") or name.lower().endswith("_proxy") or name == "SSL_CERT_FILE":
            monkeypatch.delenv(name)


@pytest.fixture
def server():
    with Pyroscope() as server:
        yield server


class Recent(MadeUpRotated):
    """Its second 0 is a multiple of 15 s since 1970, some minutes ago."""

    def __init__(self, sequence=0, boot_seconds=None, **options):
        self.boot_seconds = boot_seconds or int(time.time() - 600) // 15 * 15
        super().__init__(sequence, 5, self.boot_seconds, fields=PERIOD, **options)

    def process(self, pid, name):
        self.comm(pid, name)
        self.map(pid, A - 0x800, 0x1000, "/no/a")
        self.map(pid, B - 0x800, 0x1000, "/no/b")
        return self

    def at(self, seconds):
        self.now = int(seconds * 10**9)
        return self


def one_sample(lab):
    made = Recent().process(7, "web")
    made.sample(7, A, period=10)
    return made.write(lab.data)


def push(lab, server, *args, **options):
    done = lab.read("push", server.url, *args, **options)
    assert SECRET not in done.stdout + done.stderr and BASIC[6:] not in done.stdout + done.stderr
    return done


def test_each_service_event_and_slice_is_a_profile(lab, server):
    made = Recent(events=2, config=1)  # task-clock, and one that has no name here
    made.feature(HOSTNAME, made.string(b'h{"\n\xff'))
    made.process(7, "web").process(8, "web").process(9, "kworker/0:1")
    made.at(2).sample(7, A, chain=[CONTEXT_USER, A, B], period=10)
    made.sample(8, A, chain=[CONTEXT_USER, A, B], period=20)
    made.sample(0, A, KERNEL, period=1000)  # idle
    made.sample(9, B, period=5)
    made.sample(66, B, period=6)
    made.sample(7, B, period=3, event=1)
    made.at(40).sample(7, A, period=40)
    done = push(lab, server, made.write(lab.data), "--label", " region = 'é, \\x' ")
    assert (done.stdout, done.stderr) == (f"sent 6 samples in 5 profiles to {server.url}\n", "")

    found = {}
    for labels, profile in server.series:
        assert (labels.pop("host"), labels.pop("region")) == (r'h{"\n\xff', "é, \\x")
        assert profile.types == [profile.period_type]
        key = labels.pop("__name__"), *profile.period_type, labels.pop("service_name")
        found[(*key, (profile.time_ns // 10**9 - made.boot_seconds) // 15)] = profile.stacks()
        assert not labels
    cpu = "process_cpu", "cpu", "nanoseconds"
    assert found == {
        (*cpu, "web", 0): {"web;[b];[a]": 30},
        (*cpu, "kworker", 0): {"kworker/0:1;[b]": 5},
        (*cpu, "unknown", 0): {":66;[unknown]": 6},
        ("type_1_config_0x2", "type_1_config_0x2", "count", "web", 0): {"web;[b]": 3},
        (*cpu, "web", 2): {"web;[a]": 40},
    }


def test_files_that_share_a_slice_do_not_hide_each_other(lab, server):
    boot_seconds = Recent().boot_seconds
    for sequence in range(3):
        made = Recent(sequence, boot_seconds).process(7, "web").process(8, "db")
        made.sample(7, A, period=1 << sequence)
        made.sample(8, A, period=100)
        made.write(lab.dir / str(sequence))
    push(lab, server, "0", "1", "2", "--service", "shop", "--label", "host=mine", "--comm", "web")
    assert server.stacks(service_name="shop", host="mine") == {"web;[a]": 7} and len(server.requests) == 3


def test_a_wait_is_spread_over_its_slices_but_not_before_its_file(lab, server):
    made = Recent(config=10)
    description = made.attrs[0] + made.pack("I", 1) + made.string("offcpu-time") + made.pack("Q", 1)
    made.feature(EVENT_DESC, made.pack("II", 1, len(made.attrs[0])) + description)
    made.at(50).process(7, "web").at(80).sample(7, A, period=70 * 10**9, time=80 * 10**9)
    push(lab, server, made.write(lab.data))
    sent = [(each.time_ns / 1e9 - made.boot_seconds, each.stacks()["web;[a]"]) for _, each in server.series]
    assert [(seconds // 15, wait_ns / 1e9) for seconds, wait_ns in sent] == [(3, 50), (4, 15), (5, 5)]
    assert sent[0][0] >= 50 and server.stacks(__name__="offcpu") == {"web;[a]": 70 * 10**9}


def test_many_stacks_are_split(lab, server):
    made = Recent().process(7, "web")
    for number in range(1 << 14):
        made.sample(7, A, chain=[CONTEXT_USER, *((A, B)[number >> bit & 1] for bit in range(14))])
    push(lab, server, made.write(lab.data))
    assert len(server.series) == 2 and list(server.stacks().values()) == [1] * (1 << 14)


def test_long_names_and_deep_stacks_are_made_to_fit(lab, server):
    made = Recent().process(7, "web")
    places = [0x100000 + 0x1000 * number for number in range(200)]
    for place in places:
        made.map(7, place - 0x800, 0x1000, f"/no/{place}".encode() + b"\xff" * 4000)
    for start in range(0, 200, 4):
        made.sample(7, A, chain=[CONTEXT_USER, *places[start : start + 4]])
    made.sample(7, A, chain=[CONTEXT_USER, *places], period=100)
    made.sample(7, A, chain=[CONTEXT_USER, A, *[B] * 998], period=1000)
    made.sample(7, A, chain=[CONTEXT_USER, A, *[B] * 999], period=10000)
    push(lab, server, made.write(lab.data))
    stacks = server.stacks()
    assert sum(stacks.values()) == 11150 and len(server.requests) > 3
    assert stacks["web;" + "[b];" * 998 + "[a]"] == 1000 and stacks["web;[truncated];" + "[b];" * 997 + "[a]"] == 10000


def test_what_is_too_old_is_reported_and_the_rest_is_sent(lab, server):
    made = Recent(boot_seconds=int(time.time()) - 7200).process(7, "web")
    made.at(10).sample(7, A)
    made.at(100).sample(7, A)
    made.at(7000).sample(7, B)
    done = push(lab, server, made.write(lab.data), status=1)
    assert server.stacks() == {"web;[b]": 1} and len(server.requests) == 3
    assert re.fullmatch(r".*400: .*ingestion window.*over an hour old.*\n.*refused 2 samples of 1 file\n", done.stderr)


def test_a_file_without_dates_is_refused_and_an_empty_one_is_no_fault(lab, server):
    made = MadeUp()
    made.sample(7, A)
    assert "no dates" in push(lab, server, made.write(lab.data), status=1).stderr
    assert "sent 0 samples" in push(lab, server, Recent().process(7, "web").write(lab.data)).stdout
    assert not server.requests


@pytest.mark.parametrize("fault", [DROP, (503, {}, b"starting"), (429, {"Retry-After": "1"}, b"")], ids=str)
def test_a_passing_fault_gets_another_try(lab, server, fault):
    server.answers = [fault]
    push(lab, server, one_sample(lab))
    first, second = server.requests
    assert first.body == second.body and server.stacks() == {"web;[a]": 10}
    assert second.time - first.time >= (1 if fault[0] == 429 else 0.25)


def test_a_server_that_hangs_is_left_after_the_timeout(lab, server):
    server.answers = [HANG, *[(403, {}, b"")] * 4]
    assert "403" in push(lab, server, one_sample(lab), "--timeout", "1s", status=1).stderr and len(server.requests) > 1


def test_tries_are_bounded(lab, server):
    server.answers = [(500, {}, b"broken")] * 10
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        unheard = lab.spawn(lab.fastread, "push", f"http://127.0.0.1:{deaf.getsockname()[1]}", one_sample(lab))
        assert "500 at the last of 5 tries: broken" in push(lab, server, status=1).stderr and len(server.requests) == 5
        assert unheard.wait() == 1 and re.search("cannot reach .* 5 tries", unheard.stderr)


@pytest.mark.parametrize(
    "answer, said",
    [
        ((401, {}, f"bad {BASIC} {SECRET}\x1b[2J\n".encode()), r"401: bad (left out) (left out)\x1b[2J; check the"),
        ((404, {}, b"x" * 10**6), "xxx...; check that the URL"),
        ((200, {"Content-Type": "text/html"}, b"<p>Log in"), "200, but not as Pyroscope does"),
        ((429, {"Retry-After": "3600"}, b""), "wants a pause of 3600 s"),
    ],
    ids=["401", "404", "200", "429"],
)
def test_a_lasting_fault_ends_it_at_once(lab, server, answer, said):
    made = Recent().process(7, "web")
    made.sample(7, A)
    made.at(100).sample(7, A)
    server.answers = [answer]
    done = push(lab, server, made.write(lab.data), status=1, env={USER: "123", PASSWORD: SECRET})
    assert said in done.stderr and done.stderr.count("\n") == 1 and len(server.requests) == 1


def test_no_redirect_is_followed_and_no_proxy_gets_what_is_for_this_machine(lab, server):
    with Pyroscope() as other:
        server.answers = [(307, {"Location": other.url + PATH}, b"")]
        env = {TOKEN: SECRET, "http_proxy": other.url, "ALL_PROXY": other.url}
        assert other.url in push(lab, server, one_sample(lab), status=1, env=env).stderr
        assert len(server.requests) == 1 and not other.requests


@pytest.mark.parametrize(
    "text, authorization, tenant",
    [
        (f"123:{SECRET}\n", BASIC, None),
        (f"\ufeff# mine\r\n\r\nexport {USER} = 123 # id\r\n{PASSWORD.lower()}='{SECRET}'\r\nOTHER=1\r\n", BASIC, None),
        (f'{TOKEN}="Bearer a #b"\n{TENANT}=team', "Bearer a #b", "team"),
        (" glc_abc== \r\n", "Bearer glc_abc==", None),
        (f"Authorization: Bearer abc\n{TENANT}=team\n", "Bearer abc", "team"),
        (f"{TENANT}=team\nPYROSCOPE_SERVER_ADDRESS=http://x\n", None, "team"),
    ],
)
def test_credentials_as_people_save_them(lab, server, text, authorization, tenant):
    (lab.dir / "credentials").write_bytes(text.encode())
    push(lab, server, one_sample(lab), "--credentials", "credentials", env={TOKEN: "unused", TENANT: "unused"})
    (request,) = server.requests
    assert (request.headers["Authorization"], request.headers["X-Scope-OrgID"]) == (authorization, tenant)


def test_bad_credentials_are_refused_unquoted(lab, server):
    one_sample(lab)
    for text, said in (
        (b"\n", "has no credentials"),
        (f"PASSWORD={SECRET}".encode(), "has no credentials"),
        (f"123:{SECRET}".encode("utf-16"), "UTF-8"),
        (f"{PASSWORD}={SECRET}".encode(), "password without a user"),
        (b"x" * 65537, "64 KiB"),
    ):
        (lab.dir / "credentials").write_bytes(text)
        assert said in push(lab, server, "--credentials", "credentials", status=1).stderr
    assert "No such file" in push(lab, server, "--credentials", SECRET, status=1).stderr
    assert "line break" in push(lab, server, status=1, env={TENANT: "a\r\nX-Other: b"}).stderr
    assert "keep one" in push(lab, server, status=1, env={USER: "1", PASSWORD: SECRET, TOKEN: SECRET}).stderr
    assert not server.requests


def test_a_wrong_command_line_sends_nothing(lab, server):
    one_sample(lab)
    address = server.url.removeprefix("http://")
    for url, said in (
        (f"http://123:{SECRET}@{address}", "--credentials"),
        (f"{server.url}?token={SECRET}", "'?'"),
        (address, "http://"),
        (f"{server.url}x", "malformed"),
        # The stand-in's own address, spelt so that push does not know it for this machine's.
        (f"http://[::ffff:127.0.0.1]:{server.server_port}", "unencrypted"),
    ):
        stderr = lab.read("push", url, status=2, env={TOKEN: SECRET}).stderr
        assert said in stderr and SECRET not in stderr
    for labels in (["a"], ["a.b=1"], ["__name__=x"], ["a="], ["a=\n1\n2"], ["a=1", "a=2"], ["a=" + "x" * 2049]):
        assert "label" in push(lab, server, *(f"--label={label}" for label in labels), status=2).stderr
    most = [f"--label={'n' * 1022}{number}={'v' * 2048}" for number in range(24)]
    assert "more than 24" in push(lab, server, *most, "--label=a=1", status=2).stderr
    assert "--timeout" in push(lab, server, "--timeout=soon", status=2).stderr and not server.requests
    push(lab, server, *most)


def test_the_url_as_people_paste_it(lab, server):
    one_sample(lab)
    for number, ending in enumerate(("/ ", "/ingest", PATH, "/behind/")):
        lab.read("push", server.url.upper() + ending, "--service", number)
    assert [request.path for request in server.requests] == [PATH, PATH, PATH, "/behind" + PATH]


@pytest.mark.program("openssl")
def test_https_verifies_the_server(lab):
    key = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes", "-keyout", "key")
    lab.run("openssl", "req", "-x509", *key, "-out", "cert", "-subj", "/CN=x", "-addext", "subjectAltName=IP:127.0.0.1")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(lab.dir / "cert", lab.dir / "key")
    with Pyroscope(tls) as server:
        assert "SSL_CERT_FILE" in push(lab, server, one_sample(lab), status=1, env={TOKEN: SECRET}).stderr
        assert not server.requests
        push(lab, server, env={TOKEN: SECRET, "SSL_CERT_FILE": "cert"})
        assert server.requests[0].headers["Authorization"] == f"Bearer {SECRET}"


@pytest.mark.program("strace")
def test_a_sandbox_without_a_network_is_named(lab, server):
    """The unit's RestrictAddressFamilies gives this error."""
    sandbox = ("strace", "-o", "calls", "-e", "trace=socket", "-e", "inject=socket:error=EAFNOSUPPORT")
    env = {"ASAN_OPTIONS": "detect_leaks=0"}  # it cannot run under a tracer
    done = lab.run(*sandbox, lab.fastread, "push", server.url, one_sample(lab), status=1, env=env)
    assert "RestrictAddressFamilies=AF_INET AF_INET6" in done.stderr


def test_only_push_loads_libcurl(lab):
    for program in (lab.fastrec, lab.fastread):
        needed = lab.run("readelf", "-d", program).stdout
        assert "libelf" in needed and "libcurl" not in needed


def total_period(lab, event, *args):
    events = json.loads(lab.read("report", "--json", "--no-idle", "-s", "sym", *args).stdout)["events"]
    return sum(row["period"] for each in events if each["name"].startswith(event) for row in each["rows"])


@pytest.mark.root
def test_a_hook_is_the_whole_agent(lab, server):
    spin = lab.hold("spin", 300)
    hook = f'{lab.fastread} push {server.url} -i "$FASTREC_FILE"'
    arguments = ("-e", "cpu-clock", "--off-cpu", "-g", "-p", spin.pid, "--switch-output=100ms", "--on-file", hook)
    recorder = lab.start(*arguments, env={USER: "123", PASSWORD: SECRET, TENANT: "team"})
    spin.go().wait()
    assert recorder.wait() == 0 and "--on-file hook" not in recorder.stderr

    files = recorder.rotated()
    on_cpu = server.stacks(__name__="process_cpu", host=os.uname().nodename, service_name="spin")
    assert len(files) > 1 and sum(on_cpu.values()) == total_period(lab, "cpu-clock", *files)
    assert any(re.fullmatch("spin;.*main;spin_outer;spin_hot", stack) for stack in on_cpu)
    assert sum(server.stacks(__name__="offcpu").values()) == total_period(lab, "offcpu-time", *files)
    for request in server.requests:
        assert (request.headers["Authorization"], request.headers["X-Scope-OrgID"]) == (BASIC, "team")


@pytest.mark.root
@pytest.mark.program("systemd-analyze")
def test_the_drop_in_of_the_manual(lab, server, cgroup):
    """Its options run without systemd, on a process in a cgroup that is named as a service's is."""
    drop_in = re.search(r"```ini\n(.*?)```", (ROOT / "docs/fleet.md").read_text(), re.S)[1]
    unit = (ROOT / "packaging/fastrec.service.in").read_text().replace("@LIBEXECDIR@/fastrec", str(ROOT / "packaging"))
    (lab.dir / "fastrec.service").write_text(unit.replace("@BINDIR@", str(lab.fastrec.parent)) + drop_in)
    assert "fastrec.service" not in lab.run("systemd-analyze", "verify", "--man=no", "./fastrec.service").stderr

    (setting,) = shlex.split(re.search(r"^Environment=(.*)", drop_in.replace("\\\n", " "), re.M)[1])
    text, urls = re.subn(r"https://\S+", server.url, setting.removeprefix("FASTREC_OPTIONS="))
    options = shlex.split(text.replace("/etc/fastrec", str(lab.dir)))
    assert urls == 1 and options.pop(0) == "-a"
    (lab.dir / "pyroscope").write_text(f"123:{SECRET}\n")
    service = cgroup / "shop@1.service"
    service.mkdir()
    try:
        spin = lab.hold("spin", 200)
        (service / "cgroup.procs").write_text(str(spin.pid))
        recorder = lab.start(*options, "-p", spin.pid, env={"PATH": f"{lab.fastread.parent}:{os.environ['PATH']}"})
        spin.go().wait()
        assert recorder.wait() == 0
        sent = server.stacks(__name__="process_cpu", service_name="shop")
        assert sum(sent.values()) == total_period(lab, "cpu-clock", *recorder.rotated()) > 0
        assert server.requests[0].headers["Authorization"] == BASIC
        lab.read("export", *recorder.rotated(), "-o", "out.pprof")
        assert Pprof((lab.dir / "out.pprof").read_bytes()).samples[0].labels["cgroup"].endswith("/shop@1.service")
    finally:
        lab.close()
        service.rmdir()
