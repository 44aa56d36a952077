#include "base/system/file.h"
#include "task/proc/bpf_programs.h"
#include "task/proc/cgroup_tree.h"
#include "task/proc/modules.h"
#include "task/scan.h"

#include <errno.h>
#include <stdio.h>

struct kernel_text {
	const char *name; /* for the MMAP; NULL until a symbol that marks the start is found */
	uint64_t start, size;
};

/* Returns true when there is no need to read on. */
static bool learn_from_symbol(struct kernel_text *text, uint64_t address, const char *symbol)
{
	if (strcmp(symbol, "_text") == 0) {
		text->name = KERNEL_TEXT_NAME "_text";
		text->start = address;
	} else if (strcmp(symbol, "_stext") == 0 && !text->name) {
		text->name = KERNEL_TEXT_NAME "_stext";
		text->start = address;
	} else if (strcmp(symbol, "_etext") == 0) {
		text->size = sub_or_zero(address, text->start);
		return true;
	}
	/* The list is in order of address, and _text never lies above _stext. */
	return text->name && (!text->start || (text->size && address > text->start));
}

/* The kernel takes 50 ms to list its symbols up to _etext. Root can have the size from /proc/iomem instead. */
static int find_kernel_text(struct kernel_text *text)
{
	struct buf iomem = { 0 };
	char line[1024];

	int rc = file_read("/proc/iomem", &iomem);
	*text = (struct kernel_text){ .size = proc_parse_kernel_code_size(buf_text(&iomem)) };
	buf_free(&iomem);
	if (is_resource_error(rc))
		return rc;

	FILE *symbols = fopen("/proc/kallsyms", "re");
	if (!symbols)
		return resource_error_or(-errno, 0);
	while (fgets(line, sizeof(line), symbols)) {
		const char *symbol;
		uint64_t address;

		line[strcspn(line, "\n")] = 0;
		if (proc_parse_symbol(line, &address, &symbol) && learn_from_symbol(text, address, symbol))
			break;
	}
	rc = ferror(symbols) ? resource_error_or(-errno, 0) : 0;
	fclose(symbols);
	return rc;
}

static int emit_text_and_modules(const struct record_sink *sink, const struct notifier *notifier)
{
	struct kernel_text text;
	struct buf modules = { 0 };
	int rc = find_kernel_text(&text);

	if (rc < 0)
		return rc;
	if (!text.start || !text.size) {
		notify(notifier, NOTE_WARNING,
		       "/proc/kallsyms does not show the kernel's addresses, so samples in the kernel may lack "
		       "symbols; set kernel.kptr_restrict to 0 or 1, and record as root or with CAP_SYSLOG");
		return 0;
	}
	rc = emit_kernel_map(sink, text.start, text.size, text.start, text.name);
	if (rc == 0)
		rc = modules_list(&modules);
	if (rc == 0)
		rc = modules_emit(&modules, sink);
	buf_free(&modules);
	return rc;
}

int scan_kernel(const struct scan_options *options, const struct record_sink *sink, const struct notifier *notifier)
{
	int rc = emit_text_and_modules(sink, notifier);

	if (rc == 0 && options->bpf_programs)
		rc = bpf_programs_emit(sink);
	if (rc == 0 && options->cgroups)
		rc = cgroup_tree_emit(sink);
	return rc;
}
