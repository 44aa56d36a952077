#include "sim/world/kernel.h"

#include "sim/verdict.h"
#include "sim/world/memory.h"
#include "sim/world/scheduler.h"
#include "sim/world/threads.h"

#include <stdio.h>

#define SAMPLE_FIXED_WORDS 7
#define TRAILER_BYTES 32
#define NAME_BYTES 16
#define COMM_BYTES (sizeof(struct record_comm) + NAME_BYTES + TRAILER_BYTES)
#define LOST_BYTES (sizeof(struct record_lost) + TRAILER_BYTES)
#define MAX_NESTED 4

struct cpu {
	uint32_t number, name;
	struct task *task;
	struct cpu_set home;
	struct perf_event_mmap_page pages[2];
	uint8_t *data[2]; /* forward, backward */
	uint64_t wakeup_mark;
	uint64_t unreported; /* dropped since the last LOST record */
	uint64_t lost[KIND_COUNT], lost_read[KIND_COUNT];
};

struct ledger ledger;

static struct cpu *cpus;
static uint32_t ledger_capacity;
static bool sampling, stopped;

static void format_sample(const struct made_record *record, uint32_t serial, uint64_t *out)
{
	const uint64_t tid = SIM_FIRST_TID + record->cpu;
	const struct perf_event_header header = { .type = PERF_RECORD_SAMPLE, .size = (uint16_t)record->size };
	const uint64_t fixed[SAMPLE_FIXED_WORDS] = {
		load_u64(&header), event_id(record->kind, record->cpu), serial, tid << 32 | tid, record->time_ns,
	};
	const uint32_t cpu_and_raw_size[] = { record->cpu, 0, record->size - SAMPLE_FIXED_WORDS * 8 + 4, serial };
	const bool noisy = world.scenario->noisy;

	memcpy(out, fixed, sizeof(fixed));
	memcpy(out + SAMPLE_FIXED_WORDS - 2, cpu_and_raw_size, sizeof(cpu_and_raw_size));
	for (uint64_t word = SAMPLE_FIXED_WORDS; word < record->size / 8; word++)
		out[word] = noisy ? scramble((uint64_t)serial << 16 | word) : serial + word / 64;
}

static void format_trailer(void *to, const struct made_record *record, uint64_t time_ns)
{
	const uint32_t tid = SIM_FIRST_TID + record->cpu;

	record_trailer_write(
		to, SIM_SAMPLE_TYPE,
		&(struct record_trailer){ tid, tid, time_ns, event_id(record->kind, record->cpu), record->cpu });
}

void kernel_format(uint32_t serial, uint64_t *out)
{
	const struct made_record *record = &ledger.records[serial];
	const uint32_t tid = SIM_FIRST_TID + record->cpu;
	const struct record_comm comm = { { .type = PERF_RECORD_COMM, .size = COMM_BYTES }, tid, tid };
	char *name = (char *)out + sizeof(comm);

	if (record->kind != KIND_TRACKING) {
		format_sample(record, serial, out);
		return;
	}
	memcpy(out, &comm, sizeof(comm));
	memset(name, 0, NAME_BYTES);
	snprintf(name, NAME_BYTES, "%u", serial);
	format_trailer(name + NAME_BYTES, record, record->time_ns);
}

static void copy_in(uint8_t *data, uint64_t position, const void *bytes, size_t size)
{
	const uint64_t offset = position % world.scenario->ring_bytes;
	const size_t before_wrap = min_u64(size, world.scenario->ring_bytes - offset);

	memcpy(data + offset, bytes, before_wrap);
	memcpy(data, (const uint8_t *)bytes + before_wrap, size - before_wrap);
	achieve_if(FEAT_wrapped_record, before_wrap < size);
	achieve_if(FEAT_largest_record, size == RECORD_MAX_BYTES);
}

/* Lets the rest of the machine run in the middle of a write. */
static void dawdle(void)
{
	if (!random_one_in(&world.random, 1 + world.scenario->records / 500))
		return;
	if (random_one_in(&world.random, world.scenario->frozen_write_odds))
		task_delay(random_scale(&world.random, READER_SLACK_NS / 4, 4 * READER_SLACK_NS));
	else
		task_delay(random_scale(&world.random, 100, 200 * NS_PER_US));
}

static void write_bytes(uint8_t *data, uint64_t position, uint32_t serial)
{
	static uint64_t bytes[RECORD_MAX_BYTES / 8];

	kernel_format(serial, bytes);
	copy_in(data, position, bytes, ledger.records[serial].size);
	dawdle();
}

static void write_backward(struct cpu *cpu, struct made_record *record, uint32_t serial)
{
	write_bytes(cpu->data[1], cpu->pages[1].data_head - record->size, serial);
	cpu->pages[1].data_head -= record->size;
	record->end = ledger.backward_bytes[cpu->number] += record->size;
}

static void write_lost(struct cpu *cpu, const struct made_record *next)
{
	struct {
		struct record_lost fixed;
		uint8_t trailer[TRAILER_BYTES];
	} record = { .fixed = { { .type = PERF_RECORD_LOST, .size = LOST_BYTES },
				event_id(next->kind, cpu->number),
				cpu->unreported } };

	format_trailer(record.trailer, next, world.now_ns);
	copy_in(cpu->data[0], cpu->pages[0].data_head, &record, LOST_BYTES);
	cpu->unreported = 0;
}

static void write_forward(struct cpu *cpu, struct made_record *record, uint32_t serial)
{
	struct perf_event_mmap_page *page = &cpu->pages[0];
	const uint64_t ring_bytes = world.scenario->ring_bytes,
		       wakeup_bytes = ring_wakeup_bytes(&(struct ring){ .size = ring_bytes });
	const uint64_t start = page->data_head + (cpu->unreported ? LOST_BYTES : 0);

	record->lost = start + record->size - page->data_tail >= ring_bytes;
	if (record->lost) {
		cpu->unreported++;
		cpu->lost[record->kind]++;
		ledger.lost[record->kind]++;
		ledger.lost_before_start += !sampling;
		achieve_if(FEAT_kernel_loss, true);
		return;
	}
	if (cpu->unreported)
		write_lost(cpu, record);
	write_bytes(cpu->data[0], start, serial);
	record->end = page->data_head = start + record->size;
	if (page->data_head - cpu->wakeup_mark > wakeup_bytes) {
		cpu->wakeup_mark += wakeup_bytes;
		ring_descriptor_signal(cpu->number);
	}
}

static enum kind choose_kind(bool nested)
{
	const struct scenario *scenario = world.scenario;

	if (!nested && (!sampling || random_one_in(&world.random, scenario->tracking_odds)))
		return KIND_TRACKING;
	if (random_one_in(&world.random, scenario->trigger_odds))
		return KIND_TRIGGER;
	return random_one_in(&world.random, scenario->flight) ? KIND_BACKWARD : KIND_FORWARD;
}

static uint32_t stamp(const struct cpu *cpu, bool nested)
{
	const uint64_t largest = world.scenario->record_bytes;
	const enum kind kind = choose_kind(nested);
	uint64_t size = random_one_in(&world.random, 8) ? largest : random_scale(&world.random, 56, largest) / 8 * 8;

	if (kind == KIND_TRACKING)
		size = COMM_BYTES;
	/* Samples may share a time, but not with the record that names them. */
	world.now_ns += kind == KIND_TRACKING || !random_one_in(&world.random, 4) ? 25 : 0;
	ledger.records[ledger.count] = (struct made_record){
		.time_ns = world.now_ns, .name = cpu->name, .size = (uint32_t)size, .cpu = cpu->number, .kind = kind
	};
	world.now_ns += kind == KIND_TRACKING;
	world.progress_ns = world.now_ns;
	return ledger.count++;
}

static void write_record(struct cpu *cpu, uint32_t serial)
{
	struct made_record *record = &ledger.records[serial];

	if (record->kind == KIND_BACKWARD)
		write_backward(cpu, record, serial);
	else
		write_forward(cpu, record, serial);
	if (record->kind == KIND_TRACKING && !record->lost)
		cpu->name = serial;
	record->may_be_late |= world.now_ns - record->time_ns >= READER_SLACK_NS;
	ledger.any_may_be_late |= record->may_be_late;
}

/*
 * A reader elsewhere holds back the newest quarter of a ring for the record that they may have overtaken. So that
 * record may be late if they are more, or if the reader was moved after it had found itself on this CPU.
 */
static void interrupt(struct cpu *cpu, struct made_record *victim)
{
	const uint64_t head = cpu->pages[0].data_head;
	const bool reader_was_home = reader_believes_it_is_home(cpu->number);

	for (uint32_t left = 1 + random_below(&world.random, MAX_NESTED); left; left--)
		write_record(cpu, stamp(cpu, true));
	dawdle();
	victim->interrupted = true;
	victim->may_be_late = cpu->pages[0].data_head - head > world.scenario->ring_bytes / 4 || reader_was_home;
	achieve_if(FEAT_time_stepped_back, world.now_ns > victim->time_ns);
}

static void make_record(struct cpu *cpu)
{
	const uint32_t serial = stamp(cpu, false);

	dawdle();
	if (ledger.records[serial].kind != KIND_TRACKING &&
	    random_one_in(&world.random, world.scenario->interrupt_odds))
		interrupt(cpu, &ledger.records[serial]);
	write_record(cpu, serial);
}

static bool has_room_in_ledger(void)
{
	return ledger.count + world.scenario->cpus * (MAX_NESTED + 1) < ledger_capacity;
}

static void run_cpu(void *argument)
{
	const struct scenario *scenario = world.scenario;
	const uint64_t bursts = 1 + 3 * scenario->records / scenario->burst_records;
	const uint64_t mean_gap_ns = scenario->duration_ns * scenario->cpus / bursts;
	struct cpu *cpu = argument;

	for (;;) {
		task_wait(&stopped, random_next(&world.random) % (2 * mean_gap_ns + 1));

		uint64_t left = random_scale(&world.random, 1, scenario->burst_records);
		/* Waiting for the scan must not use up the run's records. */
		if (!sampling && ledger.count > scenario->records / 4)
			task_wait(&stopped, scenario->duration_ns);
		for (; left && !stopped && has_room_in_ledger(); left--) {
			cpu_take(cpu->number);
			make_record(cpu);
			cpu_give_back(cpu->number);
			if (random_one_in(&world.random, 1 + scenario->ring_bytes / scenario->record_bytes))
				task_sleep(random_scale(&world.random, NS_PER_US, 100 * NS_PER_US));
		}
		if (stopped || !has_room_in_ledger())
			return;
	}
}

static void run_hog(void *unused)
{
	const uint32_t cpu = (uint32_t)world.scenario->usable_cpus - 1;

	(void)unused;
	task_sleep(world.scenario->hog_from_ns);
	cpu_take(cpu);
	task_sleep(world.scenario->hog_for_ns);
	cpu_give_back(cpu);
}

static struct reader_source start_cpu(struct cpu *cpu, uint32_t number)
{
	const struct scenario *scenario = world.scenario;
	const uint64_t size = scenario->ring_bytes;
	struct reader_source source = { .cpu = number, .home = scenario->unpinned ? NULL : &cpu->home };

	cpu->number = number;
	cpu_set_add(&cpu->home, number);
	/* Positions pass 2^32, where the listing's own wrap. */
	cpu->wakeup_mark = cpu->pages[0].data_head = cpu->pages[0].data_tail =
		4 * GIB - 8 * random_scale(&world.random, 1, size);
	cpu->data[0] = memory_reserve(2 * size);
	cpu->data[1] = cpu->data[0] + size;
	source.ring = (struct ring){
		.page = &cpu->pages[0], .data = cpu->data[0], .size = size, .fd = ring_descriptor(number)
	};
	if (scenario->flight)
		source.backward_ring =
			(struct ring){ .page = &cpu->pages[1], .data = cpu->data[1], .size = size, .fd = -1 };
	if (number == 0 || !random_one_in(&world.random, scenario->idle_cpu_odds))
		cpu->task = task_start("kernel", false, run_cpu, cpu);
	return source;
}

const struct reader_source *kernel_start(void)
{
	const struct scenario *scenario = world.scenario;
	struct reader_source *sources = memory_reserve(scenario->cpus * sizeof(*sources));

	ledger_capacity = (uint32_t)(2 * scenario->records + scenario->cpus * (MAX_NESTED + 1) + 2);
	ledger.records = memory_reserve(ledger_capacity * sizeof(*ledger.records));
	ledger.count = 1;
	cpus = memory_reserve(scenario->cpus * sizeof(*cpus));
	for (uint32_t cpu = 0; cpu < scenario->cpus; cpu++)
		sources[cpu] = start_cpu(&cpus[cpu], cpu);
	if (scenario->hog_for_ns)
		task_start("hog", false, run_hog, NULL);
	achieve_if(FEAT_256_cpus, scenario->cpus == SIM_MAX_CPUS);
	return sources;
}

void kernel_enable_sampling(void)
{
	sampling = true;
	task_wake(&stopped, (uint32_t)world.scenario->cpus / 8 + 1);
}

void kernel_stop(void)
{
	/* Half of the runs end in a last burst, whose losses no LOST record will tell of. */
	if (random_one_in(&world.random, 2)) {
		task_wake(&stopped, 4);
		task_sleep(random_scale(&world.random, 10 * NS_PER_US, NS_PER_MS));
	}
	stopped = true;
	task_wake(&stopped, UINT32_MAX);
	for (uint32_t cpu = 0; cpu < world.scenario->cpus; cpu++)
		if (cpus[cpu].task)
			task_join(cpus[cpu].task);
}

static struct loss_reading read_losses(void *context, uint32_t lane, bool flush, const struct loss_receiver *receiver)
{
	struct cpu *cpu = &cpus[lane];
	struct loss_reading reading = { .tracking_is_counted = true };

	(void)context;
	if (world.scenario->no_loss_counters)
		return (struct loss_reading){ .unreported = flush ? cpu->unreported : 0,
					      .sampling_id = event_id(KIND_FORWARD, lane) };
	for (enum kind kind = 0; kind < KIND_COUNT; kind++) {
		const struct loss loss = { .lane = lane,
					   .kind = kind == KIND_FORWARD ? LOSS_OF_SAMPLES : LOSS_OF_TRACKING,
					   .id = event_id(kind, lane),
					   .count = cpu->lost[kind] - cpu->lost_read[kind] };

		reading.counted += cpu->lost_read[kind] = cpu->lost[kind];
		if (loss.count)
			receiver->take(receiver->context, &loss);
		PREEMPTION_POINT();
	}
	return reading;
}

struct loss_counters kernel_loss_counters(void)
{
	return (struct loss_counters){ .read = read_losses };
}
