#include "base/time/clock.h"
#include "fastrec/report/stats_file.h"
#include "fastrec/report/summary.h"

#include <criterion/criterion.h>
#include <stdio.h>
#include <unistd.h>

static const struct cpu_stats cpus[] = { { 3, { .samples = 900, .late = 6 } } };
static const struct run_stats troubled = {
	.elapsed_ns = 3723 * NS_PER_S,
	.counted_ns = 3722 * NS_PER_S,
	.counts = { .samples = 900,
		    .lost_samples = 90,
		    .shed_samples = 60,
		    .lost_tracking = 5,
		    .late = 6,
		    .throttled = 7 },
	.unwritten_samples = 10,
	.expired_samples = 8,
	.files = 2,
	.bytes = 2 * MIB,
	.raw_bytes = 9 * MIB,
	.compressed = true,
	.cpus = cpus,
	.cpu_count = 1,
};

static void expect_all(const char *text, const char *const *parts)
{
	for (; *parts; parts++)
		cr_expect_not_null(strstr(text, *parts), "no '%s' in:\n%s", *parts, text);
}

Test(summary, names_every_kind_of_loss_and_its_remedy)
{
	struct console console = { 0 };
	const int saved = dup(STDERR_FILENO);
	char text[4096] = { 0 };
	int ends[2];

	cr_assert(saved >= 0 && pipe(ends) == 0 && dup2(ends[1], STDERR_FILENO) >= 0);
	summary_print(&console, &troubled, "a\033b");
	dup2(saved, STDERR_FILENO);
	cr_assert_gt(read(ends[0], text, sizeof(text) - 1), 0);
	expect_all(text, (const char *const[]){ "wrote 2.000 MB a\\x1bb (900 samples)",
						"2 files, 2097152 bytes, ratio 4.50, 90 lost, 6 late, 7 throttled",
						"lost 30 samples (3.00%)", "60 samples (6.00%) were shed",
						"10 samples were left unwritten", "8 expired", "5 tracking records",
						"6 records came late", "7 times", "perf_event_max_sample_rate", NULL });
}

Test(summary, the_status_line_shows_the_recent_rate)
{
	const struct run_stats earlier = { .counted_ns = 3720 * NS_PER_S, .counts.samples = 400 };
	struct buf line = { 0 };

	summary_append_status(&line, &earlier, &troubled, "perf.data");
	cr_expect_str_eq(buf_text(&line), "1:02:03  250 events/s  2.0 MiB  ratio 4.5  90 lost  perf.data (file 3)");
	buf_free(&line);
}

Test(summary, each_figure_has_its_own_json_key)
{
	struct buf text = { 0 };

	stats_append_json(&text, &(struct stats_snapshot){ .run = &troubled, .state = "finished", .output = "a\"b" });
	expect_all(buf_text(&text),
		   (const char *const[]){ "\"output\": \"a\\\"b\"", "\"last_file\": null", "\"ratio\": 4.500",
					  "\"lost\": 90", "\"shed\": 60", "\"lost_tracking\": 5", "\"throttled\": 7",
					  "\"unwritten\": 10", "\"expired\": 8", "{ \"cpu\": 3, \"samples\": 900",
					  NULL });
	buf_free(&text);
}
