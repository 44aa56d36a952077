#include "profile/export/sample_types.h"

#include "base/container/dictionary.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define SUFFIX_BYTES 24

/* How precise an event is differs from host to host, and does not change what it counts. */
static size_t length_without_precision(const char *name)
{
	const char *colon = strrchr(name, ':');

	return colon && !colon[1 + strspn(colon + 1, "pP")] ? (size_t)(colon - name) : strlen(name);
}

static void spell(const char *name, struct sample_type *type)
{
	const size_t length = min_u64(length_without_precision(name), sizeof(type->name) - SUFFIX_BYTES);
	char *to = type->name;

	if (!length || isdigit((unsigned char)name[0]))
		*to++ = '_';
	for (size_t i = 0; i < length; i++)
		*to++ = isalnum((unsigned char)name[i]) ? name[i] : '_';
	*to = 0;
}

/* Each entry of `taken` counts the events that wanted its name. */
static void name_event(const struct profile_event *event, struct dictionary *taken, struct sample_type *type)
{
	const char *usual = event->is_wait ? "offcpu" : SAMPLE_TYPE_CPU;

	if (event->counts_ns && !dictionary_find(taken, usual, strlen(usual)))
		spell(usual, type);
	else
		spell(event->name, type);

	const size_t length = strlen(type->name);
	struct dictionary_entry *first = dictionary_add(taken, type->name, length);
	if (!first || !first->samples++)
		return;
	do {
		snprintf(type->name + length, sizeof(type->name) - length, "_%" PRIu64, first->samples);
	} while (dictionary_find(taken, type->name, strlen(type->name)) && first->samples++);

	struct dictionary_entry *own = dictionary_add(taken, type->name, strlen(type->name));
	if (own)
		own->samples = 1;
}

struct sample_type *sample_types_of(const struct profile *profile, uint32_t *sampled_count)
{
	struct sample_type *types = calloc(profile->event_count + 1, sizeof(*types));
	struct dictionary taken = { 0 };

	*sampled_count = 0;
	for (size_t i = 0; types && i < profile->event_count; i++) {
		const struct profile_event *event = &profile->events[i];

		if (!event->samples)
			continue;
		name_event(event, &taken, &types[i]);
		types[i].unit = event->counts_ns ? "nanoseconds" : "count";
		types[i].mean_period = event->period / event->samples;
		types[i].rank = (*sampled_count)++;
	}
	if (taken.failed) {
		free(types);
		types = NULL;
	}
	dictionary_free(&taken);
	return types;
}
