#include "core/budget.h"
#include "io/write/writer.h"
#include "sort/lane.h"

#include <criterion/criterion.h>

Test(budget, a_ceiling_is_kept_or_refused)
{
	size_t refused = 0, planned = 0;

	for (uint64_t ceiling = MIB; ceiling < 8 * GIB; ceiling += ceiling / 3) {
		for (size_t cpus = 1; cpus <= 1024; cpus *= 2) {
			struct budget budget;
			struct error err;

			if (budget_plan(&budget, ceiling, cpus, cpus, cpus & 0x555, &err) < 0) {
				cr_assert(ceiling < (cpus + 3) * LANE_MIN_BYTES && strstr(err.text, "--buffer-size"));
				refused++;
				continue;
			}
			cr_assert(budget.total_bytes <= ceiling && budget.lane_bytes >= LANE_MIN_BYTES);
			cr_assert(budget.chunk_bytes >= WRITER_MIN_CHUNK_BYTES &&
				  budget.chunk_count <= WRITER_MAX_CHUNKS);
			cr_assert(budget.worker_count >= 1 && budget.worker_count < budget.chunk_count);
			planned++;
		}
	}
	cr_assert(refused && planned);
}

Test(budget, by_default_lanes_and_pool_share_one_gibibyte)
{
	for (size_t cpus = 1; cpus <= 1900; cpus++) {
		struct budget budget;
		struct error err;

		cr_assert_eq(budget_plan(&budget, 0, cpus, cpus, false, &err), 0);
		cr_assert_leq(cpus * budget.lane_bytes + budget.pool_bytes, GIB);
		cr_assert(cpus > 1024 || (budget.pool_bytes > 0) == (budget.lane_bytes < BUDGET_LANE_BYTES));
	}
}
