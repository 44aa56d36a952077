/* tests/e2e/test_viewers.py has perf read these features. Here are the machines that it cannot pose as. */
#include "io/read/cursor.h"
#include "io/write/machine/machine.h"
#include "support/event_machine.h"

#include <criterion/criterion.h>
#include <stdio.h>

#define CPUS "sys/devices/system/cpu/"
#define NODES "sys/devices/system/node/"
#define PMUS "sys/bus/event_source/devices/"

static struct event_machine machine;
static struct features features;
static struct buf text;

static void tear_down(void)
{
	event_machine_destroy(&machine);
	features_free(&features);
	buf_free(&text);
}

TestSuite(machine, .fini = tear_down);

static void put(const char *path, const char *content)
{
	event_machine_write(&machine, path, content);
}

static void put_for(uint32_t cpu, const char *file, const char *content)
{
	char path[128];

	snprintf(path, sizeof(path), CPUS "cpu%u/%s", cpu, file);
	put(path, content);
}

static void put_number_for(uint32_t cpu, const char *file, uint32_t number)
{
	char content[16];

	snprintf(content, sizeof(content), "%u", number);
	put_for(cpu, file, content);
}

/* Two sockets with two CPUs each, of which CPU 1 is offline. */
static void create(enum machine_cores cores, uint32_t second_socket_id)
{
	event_machine_create(&machine, cores);
	put(CPUS "present", "0-3");
	put(CPUS "online", "0,2-3");
	for (uint32_t cpu = 0; cpu < 4; cpu += cpu ? 1 : 2) {
		put_for(cpu, "topology/core_siblings_list", cpu ? "2-3" : "0");
		put_number_for(cpu, "topology/physical_package_id", cpu ? second_socket_id : 0);
		put_number_for(cpu, "topology/thread_siblings_list", cpu);
		put_number_for(cpu, "topology/core_id", 10 + cpu);
	}
}

static void describe(const char *arch, bool memory_profile)
{
	machine_add_features(&(struct machine_options){ machine.root, arch, memory_profile }, &features);
	cr_assert_not(features_failed(&features));
}

static bool has(enum feature feature)
{
	return features.present >> feature & 1;
}

/* The whole body as text. The layout has i for each u32, l for each u64 and s for each string. */
static const char *body_of(enum feature feature, const char *layout)
{
	struct data_cursor cursor = { .at = features.bodies[feature].data, .left = features.bodies[feature].size };

	cr_assert(has(feature), "feature %d is missing", feature);
	buf_truncate(&text, 0);
	for (; *layout; layout++) {
		cr_assert_gt(cursor.left, 0, "the body ends after %s", buf_text(&text));
		buf_printf(&text, "%s", text.size ? " " : "");
		if (*layout == 'i')
			buf_printf(&text, "%d", (int32_t)cursor_u32(&cursor));
		else if (*layout == 'l')
			buf_printf(&text, "%llu", (unsigned long long)cursor_u64(&cursor));
		else
			buf_printf(&text, "'%s'", (const char *)cursor_bytes(&cursor, cursor_u32(&cursor)));
	}
	cr_expect_eq(cursor.left, 0, "the body goes on after %s", buf_text(&text));
	return buf_text(&text);
}

#define TOPOLOGY "ississsiiiiiiiiiiiii"

Test(machine, an_offline_cpu_is_counted_and_has_no_ids)
{
	create(CORES_UNIFORM, 1);
	describe("x86_64", false);
	cr_expect_str_eq(body_of(FEATURE_NRCPUS, "ii"), "4 3");
	cr_expect_str_eq(body_of(FEATURE_CPU_TOPOLOGY, TOPOLOGY),
			 "2 '0' '2-3' 3 '0' '2' '3' 10 0 -1 -1 12 1 13 1 0 0 0 0 0");
}

Test(machine, socket_ids_that_perf_would_refuse_are_renumbered)
{
	create(CORES_UNIFORM, 36);
	describe("x86_64", false);
	cr_expect_not_null(strstr(body_of(FEATURE_CPU_TOPOLOGY, TOPOLOGY), " 10 0 -1 -1 12 1 13 1 "));
}

Test(machine, arm64_has_its_midr_and_keeps_its_socket_ids)
{
	create(CORES_WITHOUT_PMU, 36);
	put("proc/cpuinfo", "processor\t: 0\nBogoMIPS\t: 50.00\nCPU part\t: 0xd0c\n");
	put_for(0, "regs/identification/midr_el1", "0x00000000413fd0c1");
	put_for(0, "topology/die_id", "-1");
	put_for(0, "topology/die_cpus_list", "0");
	describe("aarch64", false);
	cr_expect_str_eq(body_of(FEATURE_CPUID, "s"), "'0x00000000413fd0c1'");
	cr_expect_not(has(FEATURE_CPUDESC));
	cr_expect_not_null(strstr(body_of(FEATURE_CPU_TOPOLOGY, TOPOLOGY), " 12 36 13 36 0 0 0 0 0"));
}

Test(machine, x86_is_named_from_the_first_entry_of_cpuinfo)
{
	create(CORES_UNIFORM, 1);
	put("proc/cpuinfo", "processor\t: 0\nvendor_id\t: GenuineIntel\ncpu family\t: 6\nmodel\t\t: 44\n"
			    "model name\t:   Xeon CPU     E5620  @ 2.40GHz \nstepping\t: 2\n\nmodel\t\t: 99");
	describe("x86_64", false);
	cr_expect_str_eq(body_of(FEATURE_CPUID, "s"), "'GenuineIntel,6,44,2'");
	cr_expect_str_eq(body_of(FEATURE_CPUDESC, "s"), "'Xeon CPU E5620 @ 2.40GHz'");
}

Test(machine, a_hybrid_machine_lists_its_cores_first)
{
	create(CORES_HYBRID, 1);
	put(PMUS "cpu_core/caps/branches", "32");
	put(PMUS "cpu_atom/caps/branches", "16");
	put(PMUS "amd_ibs/caps/zen4", "1");
	describe("x86_64", false);
	cr_expect_str_eq(body_of(FEATURE_HYBRID_TOPOLOGY, "issss"), "2 'cpu_atom' '4-7' 'cpu_core' '0-3'");
	cr_expect_str_eq(body_of(FEATURE_CPU_PMU_CAPS, "iss"), "1 'branches' '16'");
	cr_expect_str_eq(body_of(FEATURE_PMU_CAPS, "iisssisssisss"),
			 "3 1 'branches' '16' 'cpu_atom' 1 'branches' '32' 'cpu_core' 1 'zen4' '1' 'amd_ibs'");
}

Test(machine, the_one_core_pmu_of_x86_has_a_feature_of_its_own)
{
	create(CORES_UNIFORM, 1);
	put(PMUS "cpu/caps/pmu_name", "skylake");
	put(PMUS "cpu/caps/branches", "32");
	describe("x86_64", false);
	cr_expect_str_eq(body_of(FEATURE_CPU_PMU_CAPS, "issss"), "2 'branches' '32' 'pmu_name' 'skylake'");
	cr_expect_not(has(FEATURE_PMU_CAPS) || has(FEATURE_HYBRID_TOPOLOGY));
}

Test(machine, nodes_may_lack_cpus_or_memory_and_blocks_are_listed_only_on_demand)
{
	create(CORES_UNIFORM, 1);
	put("sys/devices/system/memory/block_size_bytes", "400");
	put(NODES "online", "0,2");
	put(NODES "node0/cpulist", "0,2-3");
	put(NODES "node0/meminfo", "Node 0 MemTotal:  0 kB\nNode 0 MemFree:  0 kB");
	put(NODES "node2/cpulist", "");
	put(NODES "node2/meminfo", "Node 2 MemTotal:  5000000000 kB\nNode 2 MemFree:  7 kB");
	put(NODES "node2/memory1/online", "1");
	put(NODES "node2/memory130/online", "1");
	put(NODES "node2/memory_failure/total", "0");
	describe("x86_64", false);
	cr_expect_str_eq(body_of(FEATURE_NUMA_TOPOLOGY, "iillsills"), "2 0 0 0 '0,2-3' 2 5000000000 7 ''");
	cr_expect_not(has(FEATURE_MEM_TOPOLOGY));
	describe("x86_64", true);
	cr_expect_str_eq(body_of(FEATURE_MEM_TOPOLOGY, "lllllllllllll"), "1 1024 2 0 1 1 0 2 131 131 2 0 4");
}

Test(machine, a_cache_that_is_not_fully_described_is_left_out)
{
	create(CORES_UNIFORM, 1);
	put_for(0, "cache/index0/level", "1");
	put_for(0, "cache/index0/shared_cpu_list", "0");
	describe("aarch64", true);
	cr_expect_not(has(FEATURE_CACHE));
}

Test(machine, without_sysfs_only_the_cpus_are_counted)
{
	event_machine_create(&machine, CORES_UNIFORM);
	machine_add_features(&(struct machine_options){ machine.tracefs, "x86_64", true }, &features);
	cr_expect_eq(features.present, 1U << FEATURE_NRCPUS);
	cr_expect_gt(load_u32(features.bodies[FEATURE_NRCPUS].data), 0);
}
