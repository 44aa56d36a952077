/*
 * chains FILE - unwinds the stack dumps of a recording, and prints a line for each sample: its time, then its user
 * frames as IMAGE:OFFSET. Only the offset within a page is given, on which every tool agrees.
 */
#include "symbol/frames.h"

#include <inttypes.h>
#include <stdio.h>

#define PAGE_MASK 0xfff

static void print_sample(struct resolver *resolver, const struct data_record *record)
{
	struct frame_walk walk = { .record = record, .chain_only = true };
	struct location frame;

	printf("%" PRIu64, record->sample.time_ns);
	while (resolver_next_frame(resolver, &walk, &frame))
		if (frame.mode == PERF_RECORD_MISC_USER)
			printf(" %s:%03" PRIx64, frame.dso->name, walk.address & PAGE_MASK);
	putchar('\n');
}

int main(int argc, char **argv)
{
	struct data_reader *reader = NULL;
	struct resolver *resolver = NULL;
	struct data_record record;
	struct error err;

	if (argc != 2) {
		fputs("usage: chains FILE\n", stderr);
		return 2;
	}

	int rc = data_reader_open(&reader, argv[1], &err);
	if (rc == 0)
		rc = resolver_create(&resolver, &(struct resolver_config){ 0 }, &err);
	while (rc >= 0 && (rc = data_reader_next(reader, &record, &err)) > 0) {
		if (!record.event)
			continue;

		const struct recording recording = {
			.info = data_reader_info(reader), .name = argv[1], .number = 1, .path = argv[1]
		};
		resolver_learn(resolver, &recording, &record);
		if (record.header->type == PERF_RECORD_SAMPLE)
			print_sample(resolver, &record);
	}
	if (rc < 0)
		fprintf(stderr, "chains: %s\n", err.text);
	resolver_destroy(resolver);
	data_reader_close(reader);
	return rc < 0;
}
