/*
 * absent.c - what a build without libbpf does with BPF objects: it refuses them, so a list never holds one.
 */
#include "core/event/bpf/objects.h"

#include <errno.h>

#ifndef HAVE_LIBBPF

int bpf_objects_add(struct event_list *list, const struct event_spec *spec, struct error *err)
{
	(void)list;
	return error_set_kind(err, ERROR_USAGE, -EOPNOTSUPP,
			      "cannot load the BPF object %s: this build has no libbpf; install it and build again",
			      spec->name);
}

int bpf_objects_load(struct event_list *list, struct error *err)
{
	(void)list;
	(void)err;
	return 0;
}

int bpf_objects_connect(struct event_list *list, const struct event *event, uint32_t cpu, int fd, struct error *err)
{
	(void)list;
	(void)event;
	(void)cpu;
	(void)fd;
	(void)err;
	return 0;
}

int event_list_attach_programs(struct event_list *list, struct error *err)
{
	(void)list;
	(void)err;
	return 0;
}

void bpf_objects_destroy(struct bpf_objects *objects)
{
	(void)objects;
}

#endif
