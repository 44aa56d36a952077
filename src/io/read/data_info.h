/*
 * data_info.h - what a recording says about itself: its layout, events and features.
 */
#ifndef FASTREC_IO_READ_DATA_INFO_H
#define FASTREC_IO_READ_DATA_INFO_H

#include "base/container/buf.h"
#include "base/container/map64.h"
#include "base/error.h"
#include "io/format/layout.h"
#include "io/read/cursor.h"

#define DATA_FEATURE_COUNT 256
#define DATA_MAX_EVENTS 65536
#define DATA_MAX_INFO_BYTES (256 * MIB) /* of attributes, ids and features together */
#define DATA_MIN_ATTR_BYTES PERF_ATTR_SIZE_VER0
#define TRACING_DATA_MAGIC "\027\010\104tracing"

enum data_layout {
	DATA_LAYOUT_FILE,
	DATA_LAYOUT_PIPE,
	DATA_LAYOUT_DIRECTORY, /* of `perf record --threads`: a file named data, and more records in data.0 and on */
};

struct data_event {
	/*
	 * In this machine's byte order, up to aux_watermark; 0 where the file's ends. It has BRANCH_COUNTERS if any
	 * member of its group has, so that it alone tells the layout of a sample.
	 */
	struct perf_event_attr attr;
	uint32_t index;
	char *name;		/* NULL if the recording gives none */
	struct buf stored_attr; /* as written */
	struct buf stored_ids;	/* as written, 8 bytes each */
};

/* Zeroed memory is an empty one. */
struct data_info {
	enum data_layout layout;
	bool swapped;	       /* it was written in the other byte order */
	bool compressed;       /* a compressed record has been met */
	bool by_fastrec;       /* so its records are in time order, apart from late ones */
	bool has_note;	       /* a pipe has two notes; `note` is the first until the last has been read */
	struct file_note note; /* without has_note, zeros or a checkpoint's, which still tells which file this is */
	uint64_t note_offset;
	uint64_t joins;		      /* in a file that `fastread unpack` joined: the boundaries read so far */
	uint64_t part_run_id;	      /* the note's run_id, or in a joined file the current part's; 0 if unknown */
	uint32_t part_sequence;	      /* the same for the note's sequence */
	uint64_t ring_count;	      /* the recorder had at least this many, by its ID_INDEX */
	uint64_t input_bytes;	      /* 0 if unknown */
	uint64_t skipped_trace_bytes; /* of hardware trace, so far */

	struct data_event **events; /* an event never moves */
	uint32_t event_count;
	struct map64 events_by_id;

	bool has_feature[DATA_FEATURE_COUNT];
	struct buf features[DATA_FEATURE_COUNT]; /* as written */
	uint64_t held_bytes;
};

/* One entry of FEATURE_BUILD_ID. */
struct data_build_id {
	const char *path;
	const uint8_t *id;
	uint8_t size; /* 20 if the writer did not say; a shorter id is then padded with zeros */
	uint16_t cpu_mode;
};

void data_info_free(struct data_info *info);

/* A cursor at the start of a feature's body, which is empty if the feature is absent. */
struct data_cursor data_info_feature(const struct data_info *info, unsigned int feature);

/* The text of a feature such as FEATURE_ARCH; "" if it is absent. */
const char *data_info_text(const struct data_info *info, unsigned int feature);

/* Takes the next entry from a cursor on FEATURE_BUILD_ID. Returns false at the end, or at a malformed entry. */
bool data_info_next_build_id(struct data_cursor *cursor, struct data_build_id *out);

/* NULL if no event has the id. */
const struct data_event *data_info_event(const struct data_info *info, uint64_t id);

/* Fills *out, with 0 for what an older version lacks. Returns false unless a whole note lies at the cursor. */
bool data_info_parse_note(struct data_cursor cursor, struct file_note *out);

/* The records that follow are from the file that has this note. */
void data_info_begin_part(struct data_info *info, const struct file_note *note);

/* For the reader. Each returns 0, -ENOMEM, or -E2BIG past the limits above. */

int data_info_add_event(struct data_info *info, const void *attr, size_t attr_size, const void *ids, size_t id_count);
int data_info_name_event(struct data_info *info, uint64_t id, const char *name);

/* Appends to the feature's body, and parses the body again. -EBADMSG if it is malformed. */
int data_info_add_feature(struct data_info *info, unsigned int feature, const void *body, size_t size);

#endif
