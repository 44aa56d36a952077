/* The NUMA nodes: their CPUs, and their memory. */
#include "io/write/machine/survey.h"

#include <ctype.h>
#include <stdlib.h>

#define SYSFS_NODES "sys/devices/system/node"
#define BLOCK_PREFIX "memory"
#define MEMORY_TOPOLOGY_VERSION 1

/* Node numbers are listed as CPUs are. */
static bool list_nodes(struct survey *survey, struct cpu_set *nodes)
{
	return survey_list(survey_text(survey, SYSFS_NODES "/online"), nodes) && cpu_set_count(nodes);
}

static uint64_t number_after(const char *text, const char *label)
{
	const char *found = text ? strstr(text, label) : NULL;

	return found ? strtoull(found + strlen(label), NULL, 10) : 0;
}

static bool append_node(struct survey *survey, uint32_t node, struct buf *body)
{
	const char *memory = survey_text(survey, SYSFS_NODES "/node%u/meminfo", node);

	buf_append_u32(body, node);
	buf_append_u64(body, number_after(memory, "MemTotal:"));
	buf_append_u64(body, number_after(memory, "MemFree:"));

	const char *cpus = survey_text(survey, SYSFS_NODES "/node%u/cpulist", node);
	if (cpus)
		feature_append_string(body, cpus);
	return cpus;
}

void add_numa_topology(struct survey *survey, struct features *features)
{
	struct cpu_set nodes;

	if (!list_nodes(survey, &nodes))
		return;

	struct buf *body = features_begin(features, FEATURE_NUMA_TOPOLOGY);
	buf_append_u32(body, cpu_set_count(&nodes));
	for (uint32_t node = cpu_set_next(&nodes, 0); node < CPU_LIMIT; node = cpu_set_next(&nodes, node + 1)) {
		if (!append_node(survey, node, body)) {
			features_remove(features, FEATURE_NUMA_TOPOLOGY);
			return;
		}
	}
}

/* Sets a bit in the bitmap that lies from `start` to the end of the body, which grows to hold it. */
static void set_bit(struct buf *body, size_t start, uint64_t bit)
{
	const size_t offset = start + bit / 64 * sizeof(uint64_t);

	buf_extend(body, sub_or_zero(offset + sizeof(uint64_t), body->size));
	if (!body->failed)
		store_u64(body->data + offset, load_u64(body->data + offset) | UINT64_C(1) << bit % 64);
}

/* Appends the node's number, the length of its bitmap twice, and a bit for each block of memory. */
static bool append_blocks(struct survey *survey, uint32_t node, struct buf *body)
{
	DIR *folder = survey_folder(survey, SYSFS_NODES "/node%u", node);
	uint64_t bits = 1;

	if (!folder)
		return false;
	buf_append_u64(body, node);

	const size_t lengths = body->size, bitmap = lengths + 2 * sizeof(uint64_t);
	buf_extend(body, 3 * sizeof(uint64_t));
	for (const struct dirent *entry; (entry = readdir(folder));) {
		const size_t skipped = strlen(BLOCK_PREFIX);

		if (strncmp(entry->d_name, BLOCK_PREFIX, skipped) != 0 || !isdigit((uint8_t)entry->d_name[skipped]))
			continue;

		const uint64_t block = number_after(entry->d_name, BLOCK_PREFIX);
		set_bit(body, bitmap, block);
		bits = max_u64(bits, block + 1);
	}
	closedir(folder);
	if (!body->failed) {
		store_u64(body->data + lengths, bits);
		store_u64(body->data + lengths + sizeof(uint64_t), bits);
	}
	return true;
}

void add_memory_topology(struct survey *survey, struct features *features)
{
	const char *size = survey_text(survey, "sys/devices/system/memory/block_size_bytes");
	const uint64_t block_bytes = size ? strtoull(size, NULL, 16) : 0;
	struct cpu_set nodes;

	if (!block_bytes || !list_nodes(survey, &nodes))
		return;

	struct buf *body = features_begin(features, FEATURE_MEM_TOPOLOGY);
	buf_append_u64(body, MEMORY_TOPOLOGY_VERSION);
	buf_append_u64(body, block_bytes);
	buf_append_u64(body, cpu_set_count(&nodes));
	for (uint32_t node = cpu_set_next(&nodes, 0); node < CPU_LIMIT; node = cpu_set_next(&nodes, node + 1)) {
		if (!append_blocks(survey, node, body)) {
			features_remove(features, FEATURE_MEM_TOPOLOGY);
			return;
		}
	}
}
