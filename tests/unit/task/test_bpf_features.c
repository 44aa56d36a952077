#include "task/proc/bpf_features.h"
#include "task/proc/bpf_object.h"

#include <criterion/criterion.h>
#include <linux/btf.h>
#include <sys/syscall.h>
#include <unistd.h>

#define ENTRY_BYTES 16
#define INFO_BYTES 208
#define NAMES "\0int\0answer"

/* int answer(void) */
static const struct {
	struct btf_header header;
	uint32_t types[10];
	char names[sizeof(NAMES)];
} btf = {
	{ BTF_MAGIC, BTF_VERSION, 0, sizeof(btf.header), 0, sizeof(btf.types), sizeof(btf.types), sizeof(btf.names) },
	{ 1, BTF_KIND_INT << 24, 4, 32, 0, BTF_KIND_FUNC_PROTO << 24, 1, 5, BTF_KIND_FUNC << 24, 2 },
	NAMES,
};

static int load_types(void)
{
	union bpf_attr attr;

	memset(&attr, 0, sizeof(attr));
	attr.btf = (uintptr_t)&btf;
	attr.btf_size = sizeof(btf);
	return (int)syscall(SYS_bpf, BPF_BTF_LOAD, &attr, sizeof(attr));
}

static int load_program(int types_fd)
{
	const struct bpf_insn code[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K, .imm = 42 },
					 { .code = BPF_JMP | BPF_EXIT } };
	const struct bpf_func_info function = { .type_id = 3 };
	union bpf_attr attr;

	memset(&attr, 0, sizeof(attr));
	attr.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
	attr.insns = (uintptr_t)code;
	attr.insn_cnt = ARRAY_SIZE(code);
	attr.license = (uintptr_t) "";
	attr.prog_btf_fd = (uint32_t)types_fd;
	attr.func_info = (uintptr_t)&function;
	attr.func_info_cnt = 1;
	attr.func_info_rec_size = sizeof(function);
	return (int)syscall(SYS_bpf, BPF_PROG_LOAD, &attr, sizeof(attr));
}

/* Returns the program's arrays, and gives its info. The entries must fill the body. */
static const uint8_t *find_program(const struct buf *body, uint32_t id, struct bpf_prog_info *info)
{
	const uint8_t *at = body->data + sizeof(uint32_t), *arrays = NULL;

	for (uint32_t left = load_u32(body->data); left; left--) {
		cr_assert_eq(load_u32(at), INFO_BYTES);
		if (load_u32(at + ENTRY_BYTES + offsetof(struct bpf_prog_info, id)) == id) {
			memcpy(info, at + ENTRY_BYTES, INFO_BYTES);
			arrays = at + ENTRY_BYTES + INFO_BYTES;
		}
		at += ENTRY_BYTES + INFO_BYTES + load_u32(at + sizeof(uint32_t));
	}
	cr_expect_eq(at, body->data + body->size);
	return arrays;
}

static size_t count_copies(const struct buf *body, uint32_t id)
{
	const uint8_t *at = body->data + sizeof(uint32_t);
	size_t copies = 0;

	for (uint32_t left = load_u32(body->data); left; left--, at += 8 + load_u32(at + 4))
		copies +=
			load_u32(at) == id && load_u32(at + 4) == sizeof(btf) && memcmp(at + 8, &btf, sizeof(btf)) == 0;
	cr_expect_eq(at, body->data + body->size);
	return copies;
}

Test(bpf_features, a_program_comes_with_its_arrays_and_shared_types_come_once)
{
	const int types_fd = load_types();
	const int fds[] = { load_program(types_fd), load_program(types_fd) };
	struct bpf_prog_info loaded = { 0 }, stored = { 0 };
	struct features features = { 0 };

	if (!bpf_program_after(0))
		cr_skip_test("needs the right to list BPF programs");
	cr_assert(fds[0] >= 0 && fds[1] >= 0);
	cr_assert_eq(bpf_object_info(fds[1], &loaded, sizeof(loaded)), 0);
	if (!loaded.jited_prog_len)
		cr_skip_test("needs a kernel that compiles BPF programs");
	bpf_features_add(&features);
	cr_assert_eq(features.present, 1U << FEATURE_BPF_PROG_INFO | 1U << FEATURE_BPF_BTF);

	const uint8_t *arrays = find_program(&features.bodies[FEATURE_BPF_PROG_INFO], loaded.id, &stored);
	cr_assert_not_null(arrays);
	cr_expect_eq(load_u32(arrays + stored.jited_func_lens), loaded.jited_prog_len);
	cr_expect_neq(load_u64(arrays + stored.jited_prog_insns), 0);
	cr_expect_arr_eq(arrays + stored.prog_tags, loaded.tag, BPF_TAG_SIZE);
	cr_expect_eq(load_u32(arrays + stored.func_info + offsetof(struct bpf_func_info, type_id)), 3);
	cr_expect_eq(count_copies(&features.bodies[FEATURE_BPF_BTF], loaded.btf_id), 1);
	features_free(&features);
}
