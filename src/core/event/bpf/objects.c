#include "core/event/bpf/objects.h"

#ifdef HAVE_LIBBPF

#include "core/event/bpf/maps.h"
#include "core/event/source/tracefs.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <stdlib.h>

/* The verifier's log takes memory only if a program is refused. Older kernels take no larger one. */
#define LOG_BYTES (16 * MIB - 1)
#define LOG_LINES_SHOWN 200

/* The objects of a list, in command-line order. */
struct bpf_objects {
	struct object_maps maps;
	char *log;
	struct buf links; /* a struct bpf_link * for each attached program */
	struct bpf_objects *next;
};

void bpf_objects_destroy(struct bpf_objects *objects)
{
	while (objects) {
		struct bpf_objects *next = objects->next;
		struct bpf_link **links = (struct bpf_link **)(void *)objects->links.data;

		for (size_t i = 0; i < objects->links.size / sizeof(struct bpf_link *); i++)
			bpf_link__destroy(links[i]);
		bpf_object__close(objects->maps.object);
		buf_free(&objects->links);
		buf_free(&objects->maps.settings);
		free(objects->maps.path);
		free(objects->log);
		free(objects);
		objects = next;
	}
}

static int open_object(struct bpf_objects *entry, const struct event_spec *spec, struct error *err)
{
	entry->maps.path = strdup(spec->name);
	entry->log = malloc(LOG_BYTES);
	if (!entry->maps.path || !entry->log)
		return error_no_memory(err);
	entry->log[0] = '\0';

	LIBBPF_OPTS(bpf_object_open_opts, options, .kernel_log_buf = entry->log, .kernel_log_size = LOG_BYTES);

	libbpf_set_print(NULL);

	struct bpf_object *object = bpf_object__open_file(spec->name, &options);
	const int code = (int)libbpf_get_error(object);

	if (code == -ENOMEM)
		return error_no_memory(err);
	if (code == -ENOENT || code == -EACCES)
		return error_set_kind(err, ERROR_USAGE, code, "cannot read the BPF object %s: %s", spec->name,
				      strerror(-code));
	if (code < 0)
		return error_set_kind(
			err, ERROR_USAGE, -ENOEXEC,
			"%s is not a BPF object that libbpf can read; compile it with clang -O2 -g -target bpf, "
			"and declare its maps in the section .maps",
			spec->name);
	entry->maps.object = object;
	for (size_t i = 0; i < spec->terms.count; i++)
		if (maps_add_term(&entry->maps, &spec->terms.items[i], err) < 0)
			return err->code;
	return 0;
}

int bpf_objects_add(struct event_list *list, const struct event_spec *spec, struct error *err)
{
	if (spec->name[strlen(spec->name) - 1] == 'c')
		return error_set_kind(
			err, ERROR_USAGE, -EINVAL,
			"%s is source code; compile it with clang -O2 -g -target bpf -c, and give the .o file",
			spec->name);
	if (spec->modifiers)
		return error_set_kind(err, ERROR_USAGE, -EINVAL, "a BPF object takes no modifiers; remove '%s' from %s",
				      spec->modifiers, spec->name);

	struct bpf_objects *entry = calloc(1, sizeof(*entry));
	struct bpf_objects **end = &list->details->objects;

	if (!entry)
		return error_no_memory(err);
	if (open_object(entry, spec, err) < 0) {
		bpf_objects_destroy(entry);
		return err->code;
	}
	while (*end)
		end = &(*end)->next;
	*end = entry;
	return 0;
}

/* Shows the end of the log, and returns its verdict: the last line that is not a closing statistic. */
static const char *show_log(const struct notifier *notifier, char *log)
{
	const char *verdict = "";
	size_t lines_left = 0;
	char *state = NULL;

	for (const char *end = strchr(log, '\n'); end; end = strchr(end + 1, '\n'))
		lines_left++;
	if (lines_left > LOG_LINES_SHOWN)
		notify(notifier, NOTE_WARNING, "verifier: (the last %d lines of %zu)", LOG_LINES_SHOWN, lines_left);
	for (char *line = strtok_r(log, "\n", &state); line; line = strtok_r(NULL, "\n", &state)) {
		if (lines_left <= LOG_LINES_SHOWN)
			notify(notifier, NOTE_WARNING, "verifier: %s", line);
		else
			lines_left--;
		if (strncmp(line, "processed ", strlen("processed ")) != 0)
			verdict = line;
	}
	return verdict;
}

static int explain_load_failure(const struct event_list *list, struct bpf_objects *entry, int code, struct error *err)
{
	const char *path = entry->maps.path;
	char reason[128];

	if (entry->log[0] != '\0')
		return error_set(err, code, "the kernel's verifier refuses a program in %s: %s", path,
				 show_log(&list->details->notifier, entry->log));
	if (code == -EPERM)
		return error_set(err, code, "loading %s is not permitted; run as root, or with CAP_BPF and CAP_PERFMON",
				 path);
	libbpf_strerror(code, reason, sizeof(reason));
	return error_set(
		err, -EINVAL,
		"cannot load %s: %s; check that this kernel has what its sections name, as in SEC(\"tp/system/name\")",
		path, reason);
}

int bpf_objects_load(struct event_list *list, struct error *err)
{
	for (struct bpf_objects *entry = list->details->objects; entry; entry = entry->next) {
		if (maps_choose_events(&entry->maps, list, err) < 0)
			return err->code;

		const int rc = bpf_object__load(entry->maps.object);

		if (rc < 0)
			return explain_load_failure(list, entry, rc, err);
		if (maps_store_values(&entry->maps, err) < 0)
			return err->code;
	}
	return 0;
}

int bpf_objects_connect(struct event_list *list, const struct event *event, uint32_t cpu, int fd, struct error *err)
{
	for (const struct bpf_objects *entry = list->details->objects; entry; entry = entry->next)
		if (maps_store_descriptor(&entry->maps, event, cpu, fd, err) < 0)
			return err->code;
	return 0;
}

static int attach_program(struct event_list *list, struct bpf_objects *entry, const struct bpf_program *program,
			  struct error *err)
{
	if (bpf_program__type(program) == BPF_PROG_TYPE_TRACEPOINT && tracefs_locate(&list->details->host, err) < 0)
		return err->code;

	struct bpf_link *link = bpf_program__attach(program);
	const int code = (int)libbpf_get_error(link);

	/* A program that cannot be attached may be the target of another's tail call. */
	if (code == -EOPNOTSUPP || (code == 0 && !link)) {
		notify(&list->details->notifier, NOTE_WARNING,
		       "%s in %s is not attached: its section '%s' names no place", bpf_program__name(program),
		       entry->maps.path, bpf_program__section_name(program));
		return 0;
	}
	if (code < 0)
		return error_set(err, code, "cannot attach %s in %s to '%s': %s; check that this kernel has that place",
				 bpf_program__name(program), entry->maps.path, bpf_program__section_name(program),
				 strerror(-code));
	buf_append(&entry->links, (const void *)&link, sizeof(struct bpf_link *));
	if (!entry->links.failed)
		return 0;
	bpf_link__destroy(link);
	return error_no_memory(err);
}

int event_list_attach_programs(struct event_list *list, struct error *err)
{
	for (struct bpf_objects *entry = list->details->objects; entry; entry = entry->next) {
		struct bpf_program *program = NULL;

		while ((program = bpf_object__next_program(entry->maps.object, program)))
			if (bpf_program__autoload(program) && attach_program(list, entry, program, err) < 0)
				return err->code;
		if (entry->links.size == 0)
			return error_set(err, -EINVAL,
					 "%s has no program that can be attached; give one a section such as "
					 "SEC(\"tp/system/name\")",
					 entry->maps.path);
	}
	return 0;
}

#endif
