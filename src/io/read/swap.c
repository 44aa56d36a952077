#include "io/read/swap.h"

#include "io/format/sample.h"

struct fields {
	uint8_t *at;
	size_t left;
};

/* Reverses the next field and returns its new value, or 0 if it is not all there. */
static uint64_t swap_field(struct fields *fields, size_t width)
{
	uint8_t *const at = fields->at;

	if (width > fields->left) {
		fields->left = 0;
		return 0;
	}
	for (size_t i = 0; i < width / 2; i++) {
		const uint8_t byte = at[i];

		at[i] = at[width - 1 - i];
		at[width - 1 - i] = byte;
	}
	fields->at += width;
	fields->left -= width;
	if (width == 8)
		return load_u64(at);
	return width == 4 ? load_u32(at) : 0;
}

/* widths has a digit for each field. */
static void swap_fields(struct fields *fields, const char *widths)
{
	for (; *widths; widths++)
		swap_field(fields, (size_t)(*widths - '0'));
}

static void swap_words(struct fields *fields, uint64_t count)
{
	for (; count && fields->left; count--)
		swap_field(fields, 8);
}

static void skip(struct fields *fields, uint64_t size)
{
	size = min_u64(size, fields->left);
	fields->at += size;
	fields->left -= size;
}

void swap_attr(struct perf_event_attr *attr)
{
	struct fields fields = { (uint8_t *)attr, sizeof(*attr) };

	swap_fields(&fields, "448888");
	/* The flags are bit fields, which the two byte orders lay out from opposite ends of each byte. */
	for (size_t i = 0; i < 8; i++) {
		uint8_t mirrored = 0;

		for (unsigned int bit = 0; bit < 8; bit++)
			mirrored = (uint8_t)(mirrored << 1 | (fields.at[i] >> bit & 1));
		fields.at[i] = mirrored;
	}
	skip(&fields, 8);
	swap_fields(&fields, "4488884484");
}

void swap_note(struct file_note *note)
{
	struct fields fields = { (uint8_t *)note, sizeof(*note) };

	skip(&fields, sizeof(note->magic));
	swap_fields(&fields, "4444");
	swap_words(&fields, (offsetof(struct file_note, run_flags) - offsetof(struct file_note, first_ns)) / 8);
	swap_fields(&fields, "4444");
	swap_words(&fields, sizeof(note->stacks) / 8);
}

void swap_record_header(struct perf_event_header *header)
{
	struct fields fields = { (uint8_t *)header, sizeof(*header) };

	swap_fields(&fields, "422");
}

static void swap_if(struct fields *fields, uint64_t present, const char *widths)
{
	if (present)
		swap_fields(fields, widths);
}

static void swap_read_values(struct fields *fields, uint64_t read_format)
{
	const struct read_layout layout = read_layout_of(read_format);
	uint64_t members = 1;

	if (read_format & PERF_FORMAT_GROUP) {
		members = swap_field(fields, 8);
		swap_words(fields, layout.first / 8 - 1);
	}
	swap_words(fields, members * (layout.stride / 8));
}

static void swap_branches(struct fields *fields, uint64_t branch_type)
{
	const uint64_t count = swap_field(fields, 8);

	swap_if(fields, branch_type & PERF_SAMPLE_BRANCH_HW_INDEX, "8");
	swap_words(fields, count * (branch_type & BRANCH_COUNTERS ? 4 : 3));
}

static void swap_sample(struct fields *fields, const struct perf_event_attr *attr)
{
	const uint64_t type = attr->sample_type;

	swap_if(fields, type & PERF_SAMPLE_IDENTIFIER, "8");
	swap_if(fields, type & PERF_SAMPLE_IP, "8");
	swap_if(fields, type & PERF_SAMPLE_TID, "44");
	swap_words(fields, (uint64_t)__builtin_popcountll(type & (PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR | PERF_SAMPLE_ID |
								  PERF_SAMPLE_STREAM_ID)));
	swap_if(fields, type & PERF_SAMPLE_CPU, "44");
	swap_if(fields, type & PERF_SAMPLE_PERIOD, "8");
	if (type & PERF_SAMPLE_READ)
		swap_read_values(fields, attr->read_format);
	if (type & PERF_SAMPLE_CALLCHAIN)
		swap_words(fields, swap_field(fields, 8));
	if (type & PERF_SAMPLE_RAW)
		skip(fields, swap_field(fields, 4));
	if (type & PERF_SAMPLE_BRANCH_STACK)
		swap_branches(fields, attr->branch_sample_type);
	if ((type & PERF_SAMPLE_REGS_USER) && swap_field(fields, 8) != PERF_SAMPLE_REGS_ABI_NONE)
		swap_words(fields, (uint64_t)__builtin_popcountll(attr->sample_regs_user));
	if (type & PERF_SAMPLE_STACK_USER) {
		const uint64_t size = swap_field(fields, 8);

		skip(fields, size);
		swap_if(fields, size, "8");
	}
}

static void swap_trailer(struct fields *fields, uint64_t type)
{
	swap_if(fields, type & PERF_SAMPLE_TID, "44");
	swap_if(fields, type & PERF_SAMPLE_TIME, "8");
	swap_if(fields, type & PERF_SAMPLE_ID, "8");
	swap_if(fields, type & PERF_SAMPLE_STREAM_ID, "8");
	swap_if(fields, type & PERF_SAMPLE_CPU, "44");
	swap_if(fields, type & PERF_SAMPLE_IDENTIFIER, "8");
}

static void swap_fixed_part(struct fields *fields, const struct perf_event_header *record)
{
	switch (record->type) {
	case PERF_RECORD_MMAP:
		swap_fields(fields, "44888");
		break;
	case PERF_RECORD_MMAP2:
		swap_fields(fields, "44888");
		if (record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID)
			skip(fields, sizeof(union mapped_file_id));
		else
			swap_fields(fields, "4488");
		swap_fields(fields, "44");
		break;
	case PERF_RECORD_COMM:
	case PERF_RECORD_ITRACE_START:
	case PERF_RECORD_SWITCH_CPU_WIDE:
		swap_fields(fields, "44");
		break;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		swap_fields(fields, "44448");
		break;
	case PERF_RECORD_READ:
	case PERF_RECORD_NAMESPACES:
		swap_fields(fields, "44");
		swap_words(fields, UINT64_MAX);
		break;
	case PERF_RECORD_KSYMBOL:
		swap_fields(fields, "8422");
		break;
	case PERF_RECORD_BPF_EVENT:
		swap_fields(fields, "224");
		break;
	case PERF_RECORD_CGROUP:
		swap_fields(fields, "8");
		break;
	case PERF_RECORD_TEXT_POKE:
		swap_fields(fields, "822");
		break;
	default:
		swap_words(fields, UINT64_MAX);
	}
}

void swap_record_body(struct perf_event_header *record, const struct perf_event_attr *attr)
{
	struct fields body = { (uint8_t *)(record + 1), record->size - sizeof(*record) };

	if (record->type == PERF_RECORD_SAMPLE) {
		swap_sample(&body, attr);
		return;
	}
	if (attr->sample_id_all) {
		const size_t size = min_u64(record_trailer_size(attr->sample_type), body.left);
		struct fields trailer = { body.at + body.left - size, size };

		swap_trailer(&trailer, attr->sample_type);
		body.left -= size;
	}
	swap_fixed_part(&body, record);
}
