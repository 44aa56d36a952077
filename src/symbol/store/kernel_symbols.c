#include "symbol/store/kernel_symbols.h"

#include "base/system/file.h"
#include "base/system/resource_error.h"
#include "task/proc/modules.h"
#include "task/store_layout.h"

#include <inttypes.h>

/* A line is ADDRESS TYPE NAME, and then a tab and [MODULE] unless it is the kernel's. */
static bool belongs_to(const char *line, const char *module)
{
	const char *owner = strstr(line, "\t[");
	const size_t length = strlen(module);

	if (!owner)
		return !length;
	return length && strncmp(owner + 2, module, length) == 0 && owner[2 + length] == ']';
}

int kernel_symbols_pick(char *kallsyms, const char *module, uint64_t module_address, struct buf *out)
{
	bool has_lines = false, has_address = false;
	const char *name;
	uint64_t address;

	if (*module)
		buf_printf(out, "%016" PRIx64 " a " STORE_MODULE_BASE "\t[%s]\n", module_address, module);
	for (const char *line; (line = proc_next_line(&kallsyms));) {
		if (!belongs_to(line, module) || !proc_parse_symbol(line, &address, &name))
			continue;
		has_lines = true;
		has_address |= address != 0;
		buf_append(out, line, strlen(line));
		buf_append(out, "\n", 1);
	}
	if (out->failed)
		return -ENOMEM;
	if (!has_lines)
		return -ENODATA;
	return has_address ? 0 : -EACCES;
}

/* 0 unless that build of it is loaded. */
static uint64_t address_of_build(const char *path, const struct build_id *id)
{
	struct build_id loaded;

	return build_id_from_kernel(path, &loaded) == 0 && build_id_equal(&loaded, id) ? module_address_of(path) : 0;
}

int kernel_symbols_read(const char *path, const struct build_id *id, struct buf *out)
{
	const bool is_module = !is_kernel_text(path);
	char module[MODULE_NAME_BYTES] = "";
	struct buf text = { 0 };
	const uint64_t address = is_module && module_name_of(path, module) ? address_of_build(path, id) : 0;

	if (is_module && !address)
		return -ENODATA;

	int rc = file_read("/proc/kallsyms", &text);
	if (rc < 0)
		rc = resource_error_or(rc, -EACCES);
	else if (is_module && address_of_build(path, id) != address)
		rc = -ENODATA;
	else
		rc = kernel_symbols_pick((char *)text.data, module, address, out);
	buf_free(&text);
	return rc;
}
