/*
 * layout.h - the structures of a perf.data file, and fastrec's own additions. docs/file-format.md has the layout.
 */
#ifndef FASTREC_IO_FORMAT_LAYOUT_H
#define FASTREC_IO_FORMAT_LAYOUT_H

#include "io/format/record.h"
#include "io/format/stack_counts.h"

#define PERF_MAGIC UINT64_C(0x32454c4946524550) /* "PERFILE2" on a little-endian machine */

struct file_section {
	uint64_t offset, size;
};

struct file_header {
	uint64_t magic;
	uint64_t size;	    /* of this header */
	uint64_t attr_size; /* of one entry of attrs: a perf_event_attr, then the section that holds its ids */
	struct file_section attrs, data, event_types;
	uint64_t features[4]; /* one section for each set bit follows the data, in rising order */
};

struct pipe_header {
	uint64_t magic;
	uint64_t size;
};

enum feature {
	FEATURE_TRACING_DATA = 1,
	FEATURE_BUILD_ID = 2,
	FEATURE_HOSTNAME = 3,
	FEATURE_OSRELEASE = 4,
	FEATURE_VERSION = 5,
	FEATURE_ARCH = 6,
	FEATURE_NRCPUS = 7,
	FEATURE_CPUDESC = 8,
	FEATURE_CPUID = 9,
	FEATURE_TOTAL_MEM = 10,
	FEATURE_CMDLINE = 11,
	FEATURE_EVENT_DESC = 12,
	FEATURE_CPU_TOPOLOGY = 13,
	FEATURE_NUMA_TOPOLOGY = 14,
	FEATURE_BRANCH_STACK = 15,
	FEATURE_PMU_MAPPINGS = 16,
	FEATURE_GROUP_DESC = 17,
	FEATURE_CACHE = 20,
	FEATURE_SAMPLE_TIME = 21,
	FEATURE_MEM_TOPOLOGY = 22,
	FEATURE_CLOCKID = 23,
	FEATURE_BPF_PROG_INFO = 25,
	FEATURE_BPF_BTF = 26,
	FEATURE_COMPRESSED = 27,
	FEATURE_CPU_PMU_CAPS = 28,
	FEATURE_CLOCK_DATA = 29,
	FEATURE_HYBRID_TOPOLOGY = 30,
	FEATURE_PMU_CAPS = 31,
	FEATURE_LIMIT = 32, /* above every feature that fastrec writes */
};

/* The body of FEATURE_COMPRESSED. */
struct compression_feature {
	uint32_t version; /* 0 */
	uint32_t type;	  /* COMPRESSION_ZSTD */
	uint32_t level, ratio;
	uint32_t output_bytes; /* the most that one compressed record expands to; a multiple of 4096 */
};

#define COMPRESSION_ZSTD 1

#define FRAME_CHECKSUM_MAGIC 0x184D2A5CU /* one of zstd's sixteen for frames to skip */

/*
 * The skippable frame in front of each zstd frame, little-endian on any machine. Up to 7 zeros follow it, to bring the
 * two frames to a multiple of 8 bytes. They fill COMPRESSED records of RECORD_MAX_BYTES, and a last one with the rest.
 */
struct __attribute__((packed)) frame_checksum {
	uint32_t magic;
	uint32_t skipped_bytes; /* the fields below, and the zeros */
	uint64_t hash;		/* XXH3-64 of the zstd frame as it is stored */
	uint32_t frame_bytes;
};

/* What one file holds, or a whole run. */
struct record_counts {
	uint64_t samples;
	uint64_t lost_samples;	/* dropped by the kernel for want of room in a ring, or shed */
	uint64_t shed_samples;	/* the part of lost_samples that a reader dropped because its lane was full */
	uint64_t lost_tracking; /* fork, exec, mmap and like records that the kernel dropped */
	uint64_t late;		/* records written after a newer one */
	uint64_t throttled;	/* times that the kernel paused an event for firing too fast */
};

static inline void record_counts_add(struct record_counts *sum, const struct record_counts *part)
{
	sum->samples += part->samples;
	sum->lost_samples += part->lost_samples;
	sum->shed_samples += part->shed_samples;
	sum->lost_tracking += part->lost_tracking;
	sum->late += part->late;
	sum->throttled += part->throttled;
}

#define FILE_NOTE_MAGIC "FASTREC"
#define FILE_NOTE_VERSION 3
#define FILE_NOTE_CLOSED 1U /* the recorder finished the file; without it, this is a checkpoint */

/* In run_flags. */
#define RUN_ENDS_HERE 1U /* no file follows this one */
#define RUN_UNPACKED 2U	 /* `fastread unpack` wrote the file */

/*
 * Follows the feature table directly, where other readers do not look. A stream has one at its start and one at its
 * end, each after the body of a FEATURE_SAMPLE_TIME record. Later versions only add fields at the end.
 */
struct file_note {
	char magic[8];
	uint32_t version;
	uint32_t size; /* of the note */
	uint32_t flags;
	uint32_t sequence;	    /* 0 for the first file of a run */
	uint64_t first_ns, last_ns; /* the oldest and newest sample; 0 if there is none */
	uint64_t raw_bytes;	    /* of records, before compression */
	struct record_counts counts;

	/* From version 2 on, in which every zstd frame has a struct frame_checksum. */
	uint64_t expired_samples; /* left out of this dump, being older than the history that could name them */
	uint64_t run_id;	  /* random, and the same in all files of a run; 0 if it is unknown */
	uint32_t run_flags;

	/* Only in an unpacked file, which stands for the files from `sequence` to `sequence + further_files`. */
	uint32_t further_files;
	uint32_t missing_files; /* of those */
	uint32_t cut_files;	/* inputs that were cut short or damaged */

	struct stack_counts stacks; /* from version 3 on: what the recorder made of the stack dumps */
};

#endif
