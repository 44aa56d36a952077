"""What the recordings of a trial hold."""

from collections.abc import Iterator
from pathlib import Path

from probes import Failure
from processes import Figures, Site, run_for_json
from workloads import BUSY, STORM_THREADS, UNWOUND, Recorded


def split_by_thread(recording: Path) -> Iterator[Path]:
    """Tuned perf's folder, as one for each of its streams: one whose end is cut must not hide the next."""
    if not recording.is_dir():
        yield recording
    streams = sorted(recording.glob("data.*"))
    for stream in streams:
        folder = recording.with_name(stream.name)
        folder.mkdir()
        (folder / "data").symlink_to(recording / "data")
        (folder / stream.name).symlink_to(stream)
        for other in set(streams) - {stream}:
            (folder / other.name).touch()  # the reader refuses a folder that lacks one
        yield folder


def count_events(site: Site, workload: Recorded, program_pid: int, recorder_pid: int) -> Figures:
    size = sum(path.stat().st_size for path in site.output.rglob("*") if path.is_file())
    recordings = sorted(site.output.iterdir())
    parts = [str(part) for recording in recordings for part in split_by_thread(recording)]
    pid = recorder_pid if workload.hides_recorder else program_pid
    counts = run_for_json(site, [str(site.build / "bench/count"), str(pid), str(workload.numbered_calls), *parts])
    if not counts["samples"] and workload.name in (*BUSY, *UNWOUND, "build"):
        raise Failure("the recording holds no sample")
    if workload.hides_recorder and counts["of_pid"]:
        raise Failure(f"the filter let {counts['of_pid']:.0f} of the recorder's own events through")
    if workload.numbered_calls:
        events = float(STORM_THREADS * workload.numbered_calls)
        missing = events - counts["numbered"]
    elif workload.mappings:
        events = float(workload.mappings)
        missing = max(events - counts["mappings"], counts["lost"])
    else:
        events, missing = counts["samples"] + counts["lost"], counts["lost"]
    return {
        "events": events,
        "missing": missing,
        "files": len(recordings),
        "bytes": size,
        "bytes_per_event": size / max(events - missing, 1),
    }
