#include "symbol/dso.h"

#include <stdlib.h>

void dso_free(struct dso *dso)
{
	symbol_table_free(&dso->symbols);
	buf_free(&dso->segments);
}

const char *dso_label(const struct dso *dso)
{
	return dso->kind == DSO_FILE ? dso->path : dso->name;
}

const char *dso_unresolved_reason(const struct dso *dso)
{
	return dso->problem ? dso->problem : "no symbol covers the address";
}

const char *dso_refuse(struct dso *dso, const char *problem)
{
	dso->is_refused = true;
	return problem;
}

void dso_append_id_path(const struct build_id *id, struct buf *out)
{
	buf_printf(out, "/.build-id");
	for (size_t i = 0; i < id->size; i++)
		buf_printf(out, "%s%02x", i < 2 ? "/" : "", id->bytes[i]);
}

bool dso_cache_path(const struct dso *dso, const char *file, struct buf *out)
{
	const char *home = getenv("HOME");

	if (!home || !dso->id.size)
		return false;
	buf_truncate(out, 0);
	buf_printf(out, "%s/.debug", home);
	dso_append_id_path(&dso->id, out);
	buf_printf(out, "/%s", file);
	return true;
}

bool dso_id_matches(const struct build_id *a, const struct build_id *b)
{
	return memcmp(a->bytes, b->bytes, sizeof(a->bytes)) == 0;
}
