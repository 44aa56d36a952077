#include "symbol/debuginfod.h"

#include "task/binary_id.h"

#include <elfutils/libdwfl.h>
#include <errno.h>
#include <stdlib.h>

/* With no folders to search, libdwfl goes straight to the servers. Returns a descriptor or a negative errno. */
static int ask(const struct build_id *id, enum debuginfod_file file)
{
	char no_folders[] = "", *search_path = no_folders, *name = NULL;
	const Dwfl_Callbacks callbacks = { .debuginfo_path = &search_path };
	Dwfl *session = dwfl_begin(&callbacks);
	Dwfl_Module *module = session ? dwfl_report_module(session, "", 0, 0) : NULL;
	Elf *elf = NULL;
	int fd = -ENOMEM;

	if (module && dwfl_module_report_build_id(module, id->bytes, id->size, 0) == 0) {
		errno = 0; /* libdwfl takes any other value for a failure of its own search */
		fd = file == DEBUGINFOD_BINARY
			     ? dwfl_build_id_find_elf(module, NULL, "", 0, &name, &elf)
			     : dwfl_standard_find_debuginfo(module, NULL, "", 0, NULL, NULL, 0, &name);
	}
	elf_end(elf);
	free(name);
	dwfl_end(session);
	return fd;
}

int debuginfod_fetch(struct debuginfod *servers, const struct build_id *id, enum debuginfod_file file)
{
	const char *urls = getenv("DEBUGINFOD_URLS");

	if (!urls || !urls[strspn(urls, " ")] || !id->size || build_id_is_stand_in(id) || servers->has_timed_out)
		return -ENOENT;

	const int fd = ask(id, file);
	if (fd >= 0 || fd == -ENOENT)
		return fd;
	servers->has_timed_out = fd == -ETIME;
	if (servers->has_timed_out)
		notify(&servers->notifier, NOTE_WARNING,
		       "debuginfod did not answer in time, and is not asked again; "
		       "raise DEBUGINFOD_TIMEOUT, or unset DEBUGINFOD_URLS");
	else if (!servers->has_warned)
		notify(&servers->notifier, NOTE_WARNING, "cannot fetch from debuginfod: %s; check DEBUGINFOD_URLS",
		       fd == -1 ? "libdebuginfod is not installed" : strerror(-fd));
	servers->has_warned = true;
	return -ENOENT;
}
