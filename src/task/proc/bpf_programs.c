/* It asks bpf(2), because /proc/kallsyms lists the programs after every other symbol, and without their sizes. */
#include "task/proc/bpf_programs.h"

#include "base/system/resource_error.h"
#include "task/proc/bpf_object.h"

#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#ifdef HAVE_LIBBPF
#include <bpf/btf.h>
#endif

#define FUNCTIONS_MAX 257 /* the verifier's limit, and an exception callback */
#define SYMBOL_BYTES 512

struct program {
	struct bpf_prog_info info;
	uint64_t addresses[FUNCTIONS_MAX];
	uint32_t lengths[FUNCTIONS_MAX];
	uint8_t tags[FUNCTIONS_MAX][BPF_TAG_SIZE];
	struct bpf_func_info functions[FUNCTIONS_MAX];
	struct btf *types; /* NULL if they are not needed or cannot be had */
};

#ifdef HAVE_LIBBPF
/* The program's own name serves unless it was cut short or there are several functions. */
static int load_types(struct program *program)
{
	const struct bpf_prog_info *info = &program->info;

	if (!info->btf_id || (info->nr_jited_ksyms <= 1 && strlen(info->name) < sizeof(info->name) - 1))
		return 0;
	program->types = btf__load_from_kernel_by_id(info->btf_id);
	return program->types ? 0 : resource_error_or(-errno, 0);
}

static void free_types(struct program *program)
{
	btf__free(program->types);
}

static const char *name_from_types(const struct program *program, size_t index)
{
	if (!program->types || index >= program->info.nr_func_info)
		return NULL;

	const struct btf_type *type = btf__type_by_id(program->types, program->functions[index].type_id);
	return type ? btf__name_by_offset(program->types, type->name_off) : NULL;
}
#else
static int load_types(struct program *program)
{
	(void)program;
	return 0;
}

static void free_types(struct program *program)
{
	(void)program;
}

static const char *name_from_types(const struct program *program, size_t index)
{
	(void)program;
	(void)index;
	return NULL;
}
#endif

/* Returns 0, a shortage, or -ENOENT if it has gone or is not ours to see. */
static int read_program(uint32_t id, struct program *program)
{
	const int fd = bpf_object_open(BPF_PROG_GET_FD_BY_ID, id);

	if (fd < 0)
		return resource_error_or(fd, -ENOENT);
	memset(program, 0, sizeof(*program));
	program->info.nr_jited_ksyms = FUNCTIONS_MAX;
	program->info.jited_ksyms = (uintptr_t)program->addresses;
	program->info.nr_jited_func_lens = FUNCTIONS_MAX;
	program->info.jited_func_lens = (uintptr_t)program->lengths;
	program->info.nr_prog_tags = FUNCTIONS_MAX;
	program->info.prog_tags = (uintptr_t)program->tags;
	program->info.nr_func_info = FUNCTIONS_MAX;
	program->info.func_info_rec_size = sizeof(program->functions[0]);
	program->info.func_info = (uintptr_t)program->functions;

	const int rc = bpf_object_info(fd, &program->info, sizeof(program->info));
	close(fd);
	return rc == 0 ? 0 : resource_error_or(rc, -ENOENT);
}

/* Names it as the kernel does: bpf_prog_TAG_NAME. */
static int emit_function(const struct program *program, size_t index, const struct record_sink *sink)
{
	const struct record_ksymbol symbol = { .header.type = PERF_RECORD_KSYMBOL,
					       .address = program->addresses[index],
					       .length = program->lengths[index],
					       .type = PERF_RECORD_KSYMBOL_TYPE_BPF };
	const char *function = name_from_types(program, index);
	char name[SYMBOL_BYTES];
	uint64_t tag = 0;

	if (!symbol.address || !symbol.length)
		return 0;
	if (!function)
		function = index == 0 ? program->info.name : "F";
	for (size_t i = 0; i < BPF_TAG_SIZE; i++)
		tag = tag << 8 | program->tags[index][i];
	snprintf(name, sizeof(name), "bpf_prog_%016" PRIx64 "%s%s", tag, *function ? "_" : "", function);
	return record_emit(sink, &symbol.header, sizeof(symbol), name);
}

static int emit_program(uint32_t id, const struct record_sink *sink)
{
	struct program program;
	int rc = read_program(id, &program);

	if (rc < 0)
		return resource_error_or(rc, 0);
	rc = load_types(&program);
	for (size_t i = 0; i < min_u64(program.info.nr_jited_ksyms, FUNCTIONS_MAX) && rc == 0; i++)
		rc = emit_function(&program, i, sink);
	free_types(&program);

	const struct record_bpf_event event = { .header.type = PERF_RECORD_BPF_EVENT,
						.type = PERF_BPF_EVENT_PROG_LOAD,
						.id = id,
						.tag = load_u64(program.info.tag) };
	return rc ? rc : record_emit(sink, &event.header, sizeof(event), NULL);
}

int bpf_programs_emit(const struct record_sink *sink)
{
	int rc = 0;

	for (uint32_t id = bpf_program_after(0); id && rc == 0; id = bpf_program_after(id))
		rc = emit_program(id, sink);
	return rc;
}
