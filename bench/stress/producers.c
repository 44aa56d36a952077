#include "stress/producers.h"

#include "stress/kernel.h"

#include <stdio.h>
#include <stdlib.h>

#define NAP_NS (200 * NS_PER_US)
#define PACE_NS (100 * NS_PER_US) /* a paced producer may be this far ahead */

/* Producer P of N has the busy rings P, P + N and so on. */
struct producer {
	const struct options *options;
	struct account *accounts;
	size_t index, ring_count;
	uint64_t records;
	struct thread thread;
};

struct account *accounts_create(size_t rings)
{
	struct account *accounts = aligned_alloc(CACHE_LINE, rings * sizeof(*accounts));

	for (uint32_t ring = 0; accounts && ring < rings; ring++)
		accounts[ring] = (struct account){ .cursor = mix_start(ring) };
	return accounts;
}

static void nap(size_t producer, uint64_t duration_ns)
{
	const struct timespec duration = timespec_from_ns(duration_ns);

	kernel_release_clock(producer);
	nanosleep(&duration, NULL);
	kernel_hold_clock(producer);
}

static void await_room(size_t producer, size_t ring, size_t size)
{
	while (!kernel_has_room(ring, size))
		nap(producer, NAP_NS);
}

static size_t choose_ring(const struct producer *producer, uint64_t *dice)
{
	const struct options *options = producer->options;

	if (options->hot_percent && dice_below(dice, 100) < options->hot_percent)
		return producer->index;
	return producer->index + dice_below(dice, producer->ring_count) * options->producers;
}

static void produce(void *argument)
{
	const struct producer *producer = argument;
	const struct options *options = producer->options;
	const uint64_t lag_step_ns = options->skew_ns / options_busy_rings(options);
	const double gap_ns = options->rate_hz ? (double)(NS_PER_S * options->producers) / (double)options->rate_hz : 0;
	const uint64_t start_ns = kernel_now_ns();
	uint64_t record[RECORD_MAX_BYTES / 8], dice = producer->index, now_ns = start_ns;

	kernel_hold_clock(producer->index);
	for (uint64_t number = 0; number < producer->records; number++) {
		const size_t ring = choose_ring(producer, &dice);
		struct account *account = &producer->accounts[ring];
		const size_t size = mix_next(&options->mix, &account->cursor, record, true);
		const uint64_t due_ns = start_ns + (uint64_t)((double)number * gap_ns);

		if (due_ns > now_ns + PACE_NS)
			nap(producer->index, due_ns - now_ns);
		await_room(producer->index, ring, size);
		now_ns = kernel_now_ns();
		record[SAMPLE_TIME_OFFSET / 8] = now_ns - (ring + 1) * lag_step_ns;
		account_add_time(account, record[SAMPLE_TIME_OFFSET / 8]);
		kernel_write(ring, record, size);
		kernel_advance_clock(producer->index, now_ns);
	}
	kernel_release_clock(producer->index);
}

static int write_to_first_ring(void *context, const struct perf_event_header *record)
{
	(void)context;
	kernel_write(0, record, record->size);
	return 0;
}

void producers_introduce_tasks(const struct options *options)
{
	struct record_sink sink = { .take = write_to_first_ring, .sample_type = mix_attr(&options->mix).sample_type };
	const struct record_mmap image = { .header = { .type = PERF_RECORD_MMAP, .misc = PERF_RECORD_MISC_KERNEL },
					   .pid = UINT32_MAX,
					   .start = MIX_KERNEL_TEXT,
					   .length = MIX_KERNEL_BYTES,
					   .file_offset = MIX_KERNEL_TEXT };

	sink.trailer = (struct record_trailer){ .time_ns = kernel_now_ns(), .id = mix_id(0, 0) };
	record_emit(&sink, &image.header, sizeof(image), "[kernel.kallsyms]_text");
	for (uint32_t task = 0; task < MIX_TASKS; task++) {
		const uint32_t pid = MIX_FIRST_PID + task;
		const struct record_comm comm = { .header.type = PERF_RECORD_COMM, .pid = pid, .tid = pid };
		char name[16];

		snprintf(name, sizeof(name), "task%c", (char)('a' + task));
		sink.trailer = (struct record_trailer){ pid, pid, kernel_now_ns(), mix_id(0, 0), 0 };
		record_emit(&sink, &comm.header, sizeof(comm), name);
	}
}

/* The index-th of `parts` nearly equal shares. */
static uint64_t share_of(uint64_t total, uint64_t parts, uint64_t index)
{
	return total / parts + (index < total % parts);
}

int producers_run(const struct options *options, struct account *accounts, uint64_t *cpu_ns, struct error *err)
{
	const uint64_t records = options->records - (options->fault != FAULT_NONE);
	const struct timespec skew = timespec_from_ns(options->skew_ns);
	struct producer producers[MAX_PRODUCERS] = { 0 };
	int rc = 0;

	nanosleep(&skew, NULL); /* so that no stamp is older than the recording */
	for (size_t i = 0; i < options->producers && rc == 0; i++) {
		producers[i] =
			(struct producer){ .options = options,
					   .accounts = accounts,
					   .index = i,
					   .ring_count = share_of(options_busy_rings(options), options->producers, i),
					   .records = share_of(records, options->producers, i) };
		rc = thread_start(&producers[i].thread, "producer", (struct thread_priority){ 0 }, produce,
				  &producers[i], err);
	}
	*cpu_ns = 0;
	for (size_t i = 0; i < options->producers; i++) {
		thread_join(&producers[i].thread);
		*cpu_ns += producers[i].thread.cpu_ns;
	}
	return rc;
}

void producers_plant_fault(const struct options *options, struct account *accounts, uint64_t early_ns)
{
	const enum fault fault = options->fault;
	const size_t copies = fault == FAULT_MISSING ? 0 : fault == FAULT_DOUBLED ? 2 : 1;
	uint64_t record[RECORD_MAX_BYTES / 8];
	const size_t size = mix_next(&options->mix, &accounts->cursor, record, true);

	kernel_hold_clock(0);
	await_room(0, 0, copies * size);
	record[SAMPLE_TIME_OFFSET / 8] = fault == FAULT_LATE ? early_ns : kernel_now_ns();
	account_add_time(accounts, record[SAMPLE_TIME_OFFSET / 8]);
	if (fault == FAULT_ALTERED)
		record[size / 8 - 1] ^= 8;
	for (size_t i = 0; i < copies; i++)
		kernel_write(0, record, size);
	kernel_release_clock(0);
}
