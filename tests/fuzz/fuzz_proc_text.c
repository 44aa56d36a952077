/* Gives the same text to every parser of /proc, and checks what each promises of its result. */
#include "task/elf_id.h"
#include "task/proc/modules.h"
#include "task/proc/text.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool condition)
{
	if (!condition)
		abort();
}

/* A copy of exactly the text's size, so that reading past its end is caught. */
static char *copy_of(const void *data, size_t size)
{
	char *text = strndup(data, size);

	require(text);
	return text;
}

static void parse_line(char *line)
{
	const size_t length = strlen(line);
	char module_name[MODULE_NAME_BYTES];
	const char *symbol;
	struct proc_map map;
	uint64_t address;
	uint32_t pid;

	if (proc_parse_pid(line, &pid))
		require(strtoull(line, NULL, 10) == pid);
	if (proc_parse_symbol(line, &address, &symbol))
		require(strtoull(line, NULL, 16) == address && symbol <= line + length);
	if (proc_parse_syscall(line, &address))
		require(strtoull(strrchr(line, ' '), NULL, 16) == address);
	if (module_name_of(line, module_name))
		require(module_name[0] && !strpbrk(module_name, "/.-"));
	if (proc_parse_map(line, &map))
		require(map.start < map.end && map.path[0] && strlen(map.path) <= length);
}

static void parse_modules(char *text)
{
	struct buf list = { 0 };

	require(modules_parse(text, &list) == 0);

	const struct proc_module *modules = (const void *)list.data;
	for (size_t i = 1; i < list.size / sizeof(*modules); i++)
		require(modules[i - 1].address + modules[i - 1].size <= modules[i].address);
	buf_free(&list);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *text = copy_of(size ? (const void *)data : "", size);
	char *modules = copy_of(text, size);
	struct proc_stat stat;
	struct build_id id;
	uint32_t first;

	if (build_id_from_notes(data, size, &id))
		require(id.size > 0 && id.size <= BUILD_ID_MAX_BYTES);
	if (proc_parse_stat(text, &stat))
		require(strstr(text, stat.name));
	require(proc_parse_status(text, "NSpid", &first) <= size);
	require(!proc_parse_kernel_code_size(text) || strstr(text, "Kernel code"));
	parse_modules(modules);
	for (char *cursor = text, *line; (line = proc_next_line(&cursor));) {
		char *alone = copy_of(line, size);

		parse_line(alone);
		free(alone);
	}
	free(modules);
	free(text);
	return 0;
}
