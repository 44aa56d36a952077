#include "symbol/loader.h"

#include "symbol/binary.h"

void loader_free(struct loader *loader)
{
	kallsyms_cache_free(&loader->kallsyms);
}

bool loader_load(struct loader *loader, struct dso *dso)
{
	if (dso->kind == DSO_BARE) {
		dso->loaded = true;
		return true;
	}
	if (loader->symbol_bytes >= LOADER_MAX_BYTES)
		dso->problem = dso_refuse(dso, "the symbols of other images have reached the limit of 4 GiB");
	else if (dso->kind == DSO_FILE)
		dso->problem = binary_load_file(dso, loader->symfs);
	else if (dso->kind == DSO_VDSO)
		dso->problem = binary_load_vdso(dso, loader->same_release);
	else
		dso->problem = kallsyms_load(dso, &loader->kallsyms, loader->same_release);
	dso->loaded = true;
	if (dso->symbols.is_too_large) {
		dso->problem = dso_refuse(dso, "its symbols take more than the limit of 1 GiB");
		/* They count although they are freed, so that many such DSOs cannot each take the time to load. */
		loader->symbol_bytes += symbol_table_bytes(&dso->symbols);
	}
	if (dso->is_refused)
		symbol_table_free(&dso->symbols);

	const bool is_sorted = symbol_table_sort(&dso->symbols);
	loader->symbol_bytes += symbol_table_bytes(&dso->symbols);
	return is_sorted && !dso->segments.failed;
}
