#include "core/merge/batch_maps.h"

#include <errno.h>

int batch_maps_add_view(struct batch_maps *maps, struct task_table *table, size_t first_record)
{
	struct batch_view *added = buf_extend(&maps->views, sizeof(*added));

	if (!added)
		return -ENOMEM;
	maps->table = table;
	added->first_record = first_record;
	return task_table_take_view(table, &added->view);
}

int batch_maps_add_mapping(struct batch_maps *maps, struct binaries *binaries, struct batch_mapping mapping)
{
	buf_append(&maps->mappings, &mapping, sizeof(mapping));
	if (maps->mappings.failed)
		return -ENOMEM;
	maps->binaries = binaries;
	binaries_retain(binaries, mapping.binary);
	return 0;
}

void batch_maps_clear(struct batch_maps *maps)
{
	struct batch_view *views = (void *)maps->views.data;
	const struct batch_mapping *mappings = (const void *)maps->mappings.data;

	for (size_t i = 0; i < batch_maps_view_count(maps); i++)
		task_table_release_view(maps->table, &views[i].view);
	for (size_t i = 0; i < maps->mappings.size / sizeof(*mappings); i++)
		binaries_release(maps->binaries, mappings[i].binary);
	buf_free(&maps->views);
	buf_free(&maps->mappings);
}
