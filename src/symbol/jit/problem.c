#include "symbol/jit/problem.h"

#define VOUCH "; to vouch for DIR/tmp/perf-PID.map, give --symfs DIR"

const char *jit_problem_text(enum jit_problem problem)
{
	static const char *const texts[JIT_PROBLEM_COUNT] = {
		[JIT_NO_MAP] = "the process wrote no /tmp/perf-PID.map",
		[JIT_UNREADABLE] = "its perf map or jitdump cannot be read",
		[JIT_NOT_PLAIN] = "its perf map or jitdump is a link, a mount or no regular file",
		[JIT_OTHER_USER] = "the perf map or jitdump of that pid belongs to another user" VOUCH,
		[JIT_TOO_OLD] = "the perf map or jitdump of that pid is older than the process" VOUCH,
		[JIT_TOO_NEW] = "the perf map or jitdump of that pid may be a later process's" VOUCH,
		[JIT_TOO_LARGE] = "its perf map is larger than the limit of 512 MiB",
		[JIT_DAMAGED] = "its jitdump is damaged",
		[JIT_OTHER_HOST] = "it was recorded on another host, and no store has its perf map" VOUCH,
		[JIT_OTHER_BOOT] = "the perf map or jitdump of that pid is from another boot" VOUCH,
		[JIT_UNKNOWN_USER] =
			"the process has gone, and the perf map or jitdump of that pid is another user's" VOUCH,
		[JIT_NOT_STORED] =
			"the copy of its perf map or jitdump did not fit in the store, or is no longer there",
		[JIT_TOO_MANY_NAMES] = "its symbols take more than the limit of 1 GiB",
		[JIT_NO_ROOM] = "the symbols of other JIT code have reached the limit of 4 GiB",
		[JIT_NOT_PACKED] = "the pack has no sound copy of its perf map or jitdump" VOUCH,
	};

	return texts[problem];
}
