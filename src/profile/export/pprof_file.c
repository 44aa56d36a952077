#include "profile/export/pprof_file.h"

#include "profile/export/pprof.h"
#include "symbol/binary.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

static void add_types(struct pprof *pprof, const struct sample_type *types, uint32_t sampled_count)
{
	for (size_t i = 0; i < pprof->profile->event_count; i++) {
		char name[sizeof(types->name) + sizeof("_samples")];

		if (!types[i].name[0])
			continue;
		snprintf(name, sizeof(name), "%s_samples", types[i].name);
		pprof_add_type(pprof, sampled_count == 1 ? "samples" : name, "count");
		pprof_add_type(pprof, types[i].name, types[i].unit);
		if (!types[i].rank)
			pprof_set_main_type(pprof, &types[i]);
	}
}

static bool is_program(const struct dso *image)
{
	return image && image->kind == DSO_FILE &&
	       (image->binary ? image->binary->is_program : !strstr(image->name, ".so"));
}

/* A frame of the program that has the most samples, counting what it calls. NULL if there is none, or no memory. */
static const struct profile_frame *find_program(const struct profile *profile)
{
	uint64_t *samples = calloc(profile->stacks.count, sizeof(*samples));
	const struct profile_frame *best = NULL;
	struct map64 by_image = { 0 };
	uint64_t most = 0;

	for (uint32_t i = 0; samples && i < profile->cells.count; i++)
		samples[profile_cell(profile, i)->stack] += profile_cell(profile, i)->samples;
	for (uint32_t i = profile->stacks.count; samples && i--;) {
		const struct profile_stack *stack = profile_stack(profile, i);
		const struct profile_frame *frame = profile_frame(profile, stack->frame);
		struct map64_slot *sum =
			is_program(frame->image) ? map64_insert(&by_image, (uintptr_t)frame->image) : NULL;

		if (!sum && stack->caller != NO_CALLER)
			samples[stack->caller] += samples[i];
		if (sum && (sum->number += samples[i]) > most) {
			most = sum->number;
			best = frame;
		}
	}
	map64_free(&by_image);
	free(samples);
	return best;
}

int pprof_file_write(const struct profile *profile, const struct profile_output *output)
{
	struct pprof pprof = { .profile = profile, .out = output->text };
	uint64_t values[2 * PPROF_FILE_MAX_EVENTS] = { 0 };
	uint32_t sampled_count;
	struct sample_type *types = sample_types_of(profile, &sampled_count);

	if (!types || sampled_count > PPROF_FILE_MAX_EVENTS) {
		const int code = types ? -E2BIG : -ENOMEM;

		free(types);
		return code;
	}
	add_types(&pprof, types, sampled_count);
	/* Without dates, the times of two inputs may be on different clocks. */
	if (profile->lacks_dates)
		pprof_set_time(&pprof, 0, profile->side.span_ns);
	else
		pprof_set_time(&pprof, profile->first_ns, profile->last_ns - profile->first_ns);

	const struct profile_frame *program = find_program(profile);
	if (program)
		pprof_set_program(&pprof, program);
	for (uint32_t i = 0; i < profile->cells.count && output->drain(output->context); i++) {
		const struct profile_cell *cell = profile_cell(profile, i);
		const struct profile_thread *thread = profile_thread(profile, cell->thread);
		uint64_t *pair = &values[2 * (size_t)types[thread->event].rank];

		pair[0] = cell->samples;
		pair[1] = cell->period;
		pprof_add_sample(
			&pprof, &(struct pprof_sample){ cell->stack, values, 2 * (size_t)sampled_count, NULL, thread });
		pair[0] = pair[1] = 0;
	}
	pprof_clear(&pprof);
	free(types);
	return output->text->failed ? -ENOMEM : 0;
}
