"""Attaching where /proc hides other users' processes."""

import pytest


@pytest.mark.root
@pytest.mark.program("unshare")
@pytest.mark.parametrize(("option", "noun"), [("-p", "process"), ("-t", "thread")])
def test_a_hidden_target_is_not_said_to_be_missing(lab, option, noun):
    """In a pid namespace of its own, where process 1 is root's shell."""
    lab.require_user_recording()
    script = 'mount -t proc -o hidepid=2 proc /proc && setpriv --reuid=65534 --regid=65534 --clear-groups "$@"; exit $?'
    wrapper = "unshare", "--pid", "--mount", "--fork", "sh", "-c", script, "sh"

    def refusal(*target):
        run = lab.run(*wrapper, lab.fastrec, *target, "-o", "/dev/null", status=None)
        assert run.status != 0
        return run.stderr

    assert f"{noun} 1 exists, but /proc does not show it" in refusal(option, 1)
    assert f"there is no {noun} 30000" in refusal(option, 30000)
    assert "/proc shows no process of user 0" in refusal("-u", 0)
