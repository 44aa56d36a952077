/*
 * record.h - the layouts of perf records, and a way to make up new ones.
 *
 * Each struct is the fixed start of its record. A name, where there is one, follows with its NUL, padded to 8 bytes.
 * Every record of a type below RECORD_USER_TYPE_START other than a sample then ends with a trailer.
 */
#ifndef FASTREC_IO_FORMAT_RECORD_H
#define FASTREC_IO_FORMAT_RECORD_H

#include "base/util.h"

#include <linux/perf_event.h>
#include <stdbool.h>

#define RECORD_MAX_BYTES 65528 /* the largest multiple of 8 that a record's size field holds */
#define BUILD_ID_MAX_BYTES 20

/* PERF_FORMAT_LOST, which kernel headers before 6.0 lack. */
#define READ_FORMAT_LOST (1U << 4)

/*
 * From Linux 6.19. A sample's call chain may end in this marker and a cookie, in place of its user part. The record
 * with that part follows when the task returns to user space.
 */
#define CONTEXT_USER_DEFERRED ((uint64_t)-640)
#define RECORD_CALLCHAIN_DEFERRED 22

/* Record types that tools write and the kernel does not. They have no trailer. */
enum {
	RECORD_USER_TYPE_START = 64,
	RECORD_HEADER_ATTR = 64,
	RECORD_FILLER = 65, /* once EVENT_TYPE; every reader skips it */
	RECORD_TRACING_DATA = 66,
	RECORD_BUILD_ID = 67,
	RECORD_FINISHED_ROUND = 68,
	RECORD_ID_INDEX = 69,
	RECORD_AUXTRACE = 71,
	RECORD_EVENT_UPDATE = 78,
	RECORD_TIME_CONV = 79,
	RECORD_HEADER_FEATURE = 80,
	RECORD_COMPRESSED = 81,
	RECORD_FINISHED_INIT = 82,
	RECORD_COMPRESSED2 = 83,
};

struct record_mmap {
	struct perf_event_header header;
	uint32_t pid, tid;
	uint64_t start, length, file_offset;
	char path[];
};

/* Which file is mapped: by build id if the record's misc has PERF_RECORD_MISC_MMAP_BUILD_ID, else by inode. */
union mapped_file_id {
	struct {
		uint32_t major, minor;
		uint64_t inode, generation;
	};
	struct {
		uint8_t build_id_size;
		uint8_t reserved[3];
		uint8_t build_id[BUILD_ID_MAX_BYTES];
	};
};

struct record_mmap2 {
	struct perf_event_header header;
	uint32_t pid, tid;
	uint64_t start, length, file_offset;
	union mapped_file_id file;
	uint32_t protection, flags;
	char path[];
};

struct record_comm {
	struct perf_event_header header;
	uint32_t pid, tid;
	char name[];
};

/* FORK and EXIT. */
struct record_task {
	struct perf_event_header header;
	uint32_t pid, parent_pid;
	uint32_t tid, parent_tid;
	uint64_t time_ns;
};

struct record_lost {
	struct perf_event_header header;
	uint64_t id; /* of the next event to write, which need not be the one that lost */
	uint64_t count;
};

/* The trailer names the event. */
struct record_lost_samples {
	struct perf_event_header header;
	uint64_t count;
};

/* Of an event whose read_format has both times and the id, and perhaps READ_FORMAT_LOST. */
struct record_read {
	struct perf_event_header header;
	uint32_t pid, tid;
	uint64_t value, enabled_ns, running_ns, id, lost;
};

/* THROTTLE and UNTHROTTLE. */
struct record_throttle {
	struct perf_event_header header;
	uint64_t time_ns, id, stream_id;
};

struct record_ksymbol {
	struct perf_event_header header;
	uint64_t address;
	uint32_t length;
	uint16_t type, flags;
	char name[];
};

struct record_bpf_event {
	struct perf_event_header header;
	uint16_t type, flags;
	uint32_t id;
	uint64_t tag; /* eight bytes, in no byte order */
};

struct record_cgroup {
	struct perf_event_header header;
	uint64_t id;
	char path[];
};

struct record_namespaces {
	struct perf_event_header header;
	uint32_t pid, tid;
	uint64_t count;
	struct perf_ns_link_info links[];
};

struct record_deferred_callchain {
	struct perf_event_header header;
	uint64_t cookie;
	uint64_t count;
	uint64_t addresses[];
};

struct record_time_conv {
	struct perf_event_header header;
	uint64_t shift, multiplier, zero, cycles, mask;
	uint8_t has_zero, is_short;
	uint8_t reserved[6];
};

/*
 * While any recorder on the machine asks for build ids in its mappings, many kernels since 5.12 set that flag in the
 * others' records too, though those have the inode. `tracking` is the event that the record is from.
 */
static inline void record_drop_foreign_flag(struct perf_event_header *record, const struct perf_event_attr *tracking)
{
	if (record->type == PERF_RECORD_MMAP2 && !tracking->build_id)
		record->misc &= (uint16_t)~PERF_RECORD_MISC_MMAP_BUILD_ID;
}

/* What a trailer can hold. Which fields it does hold follows from the event's sample_type. */
struct record_trailer {
	uint32_t pid, tid;
	uint64_t time_ns;
	uint64_t id;
	uint32_t cpu;
};

size_t record_trailer_size(uint64_t sample_type);

/* Fills *out, with 0 for absent fields. Returns false if the record is too short to have a trailer. */
bool record_trailer_read(const struct perf_event_header *record, uint64_t sample_type, struct record_trailer *out);

/* Writes record_trailer_size() bytes. */
void record_trailer_write(void *to, uint64_t sample_type, const struct record_trailer *trailer);

/* Replaces the time in a record's trailer. */
void record_set_time(struct perf_event_header *record, uint64_t sample_type, uint64_t time_ns);

/* The string that starts offset bytes into the record, or NULL if it does not end within the record. */
const char *record_string(const struct perf_event_header *record, size_t offset);

/* Takes made-up records. */
struct record_sink {
	/* The record is on loan. Returns 0, or a negative errno that makes the producer stop and return it. */
	int (*take)(void *context, const struct perf_event_header *record);
	void *context;
	uint64_t sample_type;	       /* decides the trailer's fields */
	struct record_trailer trailer; /* their values */
};

/*
 * Hands the sink a record made of fixed_size bytes at fixed (a multiple of 8, starting with a header whose type and
 * misc are set), then name unless it is NULL, then the trailer. A name is cut at PATH_MAX bytes.
 */
int record_emit(const struct record_sink *sink, const struct perf_event_header *fixed, size_t fixed_size,
		const char *name);

#endif
