#include "core/budget.h"
#include "io/write/batch_queue.h"
#include "sort/lane.h"

#include <criterion/criterion.h>

static struct budget_needs needs_of(size_t cpus)
{
	return (struct budget_needs){ .lane_count = cpus, .usable_cpus = cpus, .flight = cpus & 0x555 };
}

static void check_workable(const struct budget *budget)
{
	cr_assert(budget->lane_bytes >= LANE_MIN_BYTES && budget->batch_bytes >= BATCH_MIN_BYTES);
	cr_assert(budget->worker_count >= 1 && budget->worker_count < budget->batch_count);
	cr_assert_leq(budget->batch_count, BATCH_MAX_COUNT);
}

Test(budget, a_ceiling_is_kept_or_refused)
{
	size_t refused = 0, planned = 0;

	for (uint64_t ceiling = MIB; ceiling < 8 * GIB; ceiling += ceiling / 3) {
		for (size_t cpus = 1; cpus <= 1024; cpus *= 2) {
			struct budget_needs needs = needs_of(cpus);
			struct budget budget;
			struct error err;

			needs.buffers.total_bytes = ceiling;
			if (budget_plan(&budget, &needs, &err) < 0) {
				cr_assert(ceiling < (cpus + 3) * LANE_MIN_BYTES && strstr(err.text, "--buffer-size"));
				refused++;
				continue;
			}
			cr_assert_leq(budget.total_bytes, ceiling);
			check_workable(&budget);
			planned++;
		}
	}
	cr_assert(refused && planned);
}

Test(budget, by_default_the_lanes_share_one_gibibyte)
{
	for (size_t cpus = 1; cpus <= 1900; cpus++) {
		const struct budget_needs needs = needs_of(cpus);
		struct budget budget;
		struct error err;

		cr_assert_eq(budget_plan(&budget, &needs, &err), 0);
		cr_assert_leq(cpus * budget.lane_bytes, GIB);
	}
}

Test(budget, the_defaults_take_a_quarter_of_a_cgroups_limit_and_an_asked_size_is_obeyed)
{
	for (uint64_t limit = 4 * MIB; limit < 64 * GIB; limit *= 2) {
		for (size_t cpus = 1; cpus <= 1024; cpus *= 2) {
			struct budget_needs needs = needs_of(cpus);
			struct budget budget;
			struct error err;

			needs.buffers.memory_limit_bytes = limit;
			cr_assert_eq(budget_plan(&budget, &needs, &err), 0);
			cr_assert_leq(budget.total_bytes, max_u64(limit / 4, budget_least_bytes(cpus, needs.flight)));
			cr_assert_leq(budget.task_limits.mapping_bytes, limit / 8);
			check_workable(&budget);

			needs.buffers.total_bytes = GIB;
			cr_assert_eq(budget_plan(&budget, &needs, &err), 0);
			cr_assert_gt(budget.total_bytes, GIB - MIB);
		}
	}
}
