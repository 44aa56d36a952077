#include "symbol/jit/keep/watch.h"

#include "base/time/clock.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <unistd.h>

Test(watch, only_an_old_process_without_a_map_rests_and_not_for_long)
{
	struct watch watch;
	char path[64];

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	unlink(path);
	watch_init(&watch);
	watch.recorded.pid = (uint32_t)getpid();
	watch_identify(&watch);
	watch_look(&watch);

	const uint64_t looked_ns = watch.files[0].looked_ns, old_ns = watch.facts.start_ns + 61 * NS_PER_S;
	cr_assert(watch_may_rest(&watch, looked_ns + NS_PER_S, old_ns));
	cr_assert_not(watch_may_rest(&watch, looked_ns + NS_PER_S, old_ns - 2 * NS_PER_S));
	cr_assert_not(watch_may_rest(&watch, looked_ns + 10 * NS_PER_S, old_ns));

	FILE *map = fopen(path, "wx");
	cr_assert(map && fputs("1000 10 code\n", map) >= 0 && fclose(map) == 0);
	watch_look(&watch);
	unlink(path);
	cr_assert_not(watch_may_rest(&watch, looked_ns + NS_PER_S, old_ns));
	watch_free(&watch);
}
