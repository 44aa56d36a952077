#include "symbol/dso.h"

const char *dso_label(const struct dso *dso)
{
	return dso->kind == DSO_FILE ? dso->path : dso->name;
}

const char *dso_unresolved_reason(const struct dso *dso)
{
	return dso->problem && !dso->binary ? dso->problem : "no symbol covers the address";
}

const char *dso_refuse(struct dso *dso, const char *problem)
{
	dso->is_refused = true;
	return problem;
}

const struct build_id *dso_build_id(const struct dso *dso)
{
	return dso->id.size && !build_id_is_stand_in(&dso->id) ? &dso->id : NULL;
}
