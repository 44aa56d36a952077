#include "task/proc/bpf_features.h"

#include "base/container/map64.h"
#include "task/proc/bpf_object.h"

#include <unistd.h>

/* perf refuses a bpf_prog_info longer than its own. That of perf 5.4 ends with run_cnt. */
#define INFO_BYTES ((uint32_t)(offsetof(struct bpf_prog_info, run_cnt) + sizeof(uint64_t)))

/* An entry of BPF_PROG_INFO. The info follows, with offsets in place of pointers, and then the arrays. */
struct entry {
	uint32_t info_bytes, array_bytes;
	uint64_t arrays; /* a bit for each that is there */
};

/* One of the arrays that a bpf_prog_info points to. */
struct array {
	uint32_t bit;
	size_t pointer_offset, count_offset;
	size_t item_bytes;
};

#define ARRAY(bit, pointer, count, item_bytes)                                                                  \
	{                                                                                                       \
		bit, offsetof(struct bpf_prog_info, pointer), offsetof(struct bpf_prog_info, count), item_bytes \
	}

static const struct array arrays[] = {
	ARRAY(0, jited_prog_insns, jited_prog_len, 1),
	ARRAY(3, jited_ksyms, nr_jited_ksyms, sizeof(uint64_t)),
	ARRAY(4, jited_func_lens, nr_jited_func_lens, sizeof(uint32_t)),
	ARRAY(5, func_info, nr_func_info, sizeof(struct bpf_func_info)),
	ARRAY(6, line_info, nr_line_info, sizeof(struct bpf_line_info)),
	ARRAY(7, jited_line_info, nr_jited_line_info, sizeof(uint64_t)),
	ARRAY(8, prog_tags, nr_prog_tags, BPF_TAG_SIZE),
};

/* Gives each array its length from `sizes`, and a place from `base` on. Returns the entry that tells of them. */
static struct entry lay_out_arrays(struct bpf_prog_info *info, const struct bpf_prog_info *sizes, uint64_t base)
{
	struct entry entry = { .info_bytes = INFO_BYTES };

	for (const struct array *array = arrays; array < arrays + ARRAY_SIZE(arrays); array++) {
		const uint32_t count = load_u32((const uint8_t *)sizes + array->count_offset);

		memcpy((uint8_t *)info + array->count_offset, &count, sizeof(count));
		store_u64((uint8_t *)info + array->pointer_offset, base + entry.array_bytes);
		entry.array_bytes += (uint32_t)align_up(count * array->item_bytes, 8);
		entry.arrays |= UINT64_C(1) << array->bit;
	}
	info->func_info_rec_size = sizeof(struct bpf_func_info);
	info->line_info_rec_size = sizeof(struct bpf_line_info);
	info->jited_line_info_rec_size = sizeof(uint64_t);
	return entry;
}

/* Returns the id of the program's BTF; 0 if it has none, or was left out. */
static uint32_t append_program(int fd, struct buf *body)
{
	struct bpf_prog_info sizes = { 0 }, info = { 0 };
	const size_t start = body->size;

	if (bpf_object_info(fd, &sizes, INFO_BYTES) < 0 || !sizes.nr_jited_ksyms)
		return 0;

	const struct entry entry = lay_out_arrays(&info, &sizes, 0);
	uint8_t *to = buf_extend(body, sizeof(entry) + INFO_BYTES + entry.array_bytes);
	if (!to)
		return 0;
	lay_out_arrays(&info, &sizes, (uintptr_t)(to + sizeof(entry) + INFO_BYTES));
	/* The kernel clears the pointer if it hides the addresses. */
	if (bpf_object_info(fd, &info, INFO_BYTES) < 0 || !info.jited_ksyms) {
		buf_truncate(body, start);
		return 0;
	}
	lay_out_arrays(&info, &sizes, 0);
	memcpy(to, &entry, sizeof(entry));
	memcpy(to + sizeof(entry), &info, INFO_BYTES);
	feature_count_entry(body, 0);
	return info.btf_id;
}

/* An entry of BPF_BTF is the id, the size and the bytes. */
static void append_types(uint32_t id, struct buf *body)
{
	const int fd = bpf_object_open(BPF_BTF_GET_FD_BY_ID, id);
	struct bpf_btf_info info = { 0 };
	const size_t start = body->size;

	if (fd < 0)
		return;
	if (bpf_object_info(fd, &info, sizeof(info)) == 0) {
		const uint32_t size = info.btf_size;

		buf_append_u32(body, id);
		buf_append_u32(body, size);
		info = (struct bpf_btf_info){ .btf = (uintptr_t)buf_extend(body, size), .btf_size = size };
		if (info.btf && bpf_object_info(fd, &info, sizeof(info)) == 0)
			feature_count_entry(body, 0);
		else
			buf_truncate(body, start);
	}
	close(fd);
}

static void remove_if_empty(struct features *features, enum feature feature)
{
	if (features->bodies[feature].size <= sizeof(uint32_t))
		features_remove(features, feature);
}

void bpf_features_add(struct features *features)
{
	struct buf *programs = features_begin(features, FEATURE_BPF_PROG_INFO);
	struct buf *types = features_begin(features, FEATURE_BPF_BTF);
	struct map64 seen_types = { 0 };

	buf_append_u32(programs, 0);
	buf_append_u32(types, 0);
	for (uint32_t id = bpf_program_after(0); id; id = bpf_program_after(id)) {
		const int fd = bpf_object_open(BPF_PROG_GET_FD_BY_ID, id);

		if (fd < 0)
			continue;

		const uint32_t types_id = append_program(fd, programs);
		if (types_id && !map64_find(&seen_types, types_id)) {
			types->failed |= !map64_insert(&seen_types, types_id);
			append_types(types_id, types);
		}
		close(fd);
	}
	map64_free(&seen_types);
	remove_if_empty(features, FEATURE_BPF_PROG_INFO);
	remove_if_empty(features, FEATURE_BPF_BTF);
}
