#include "fastread/trace/tracepoints.h"

#include "base/text/escape.h"

#include <errno.h>
#include <event-parse.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

/* A dynamic field has a 16-bit offset and length, and a format may take the length in units of 8 bytes. */
#define PADDED_DATA_BYTES (10 * (size_t)UINT16_MAX)
#define TRIAL_SECONDS 2
#define MAX_HUNG_TRIALS 4		   /* after these, no further format is tried */
#define MAX_TEXT_BYTES MIB		   /* that a format may print for a sample of zeros */
#define MAX_KEPT_STRINGS_BYTES (256 * MIB) /* of printk_formats, of which each parser that needs them has a copy */
#define PRINT_FMT "\nprint fmt:"
#define SYSCALL_NUMBER " __syscall_nr="

struct tracepoints {
	struct resolver *resolver;
	struct dictionary formats; /* by their text; each has a parser of its own, as ids differ between boots */
	uint32_t hung_trials;
	size_t strings_bytes;
	struct trace_seq text;
	uint8_t *data; /* the sample's, followed by zeros */
};

struct tracepoints *tracepoints_create(struct resolver *resolver)
{
	struct tracepoints *tracepoints = calloc(1, sizeof(*tracepoints));

	if (!tracepoints)
		return NULL;
	tep_set_loglevel(TEP_LOG_NONE);
	tracepoints->resolver = resolver;
	tracepoints->data = calloc(1, PADDED_DATA_BYTES);
	trace_seq_init(&tracepoints->text);
	if (tracepoints->data && tracepoints->text.buffer)
		return tracepoints;
	tracepoints_destroy(tracepoints);
	return NULL;
}

void tracepoints_destroy(struct tracepoints *tracepoints)
{
	struct dictionary_walk walk = { 0 };

	if (!tracepoints)
		return;
	for (const struct dictionary_entry *entry; (entry = dictionary_next(&tracepoints->formats, &walk));) {
		const struct tep_event *format = entry->pointer;

		if (format)
			tep_free(format->tep);
	}
	dictionary_free(&tracepoints->formats);
	if (tracepoints->text.buffer)
		trace_seq_destroy(&tracepoints->text);
	free(tracepoints->data);
	free(tracepoints);
}

static char *name_kernel_address(void *context, unsigned long long *address, char **module)
{
	const struct tracepoints *tracepoints = context;
	const struct location location = resolver_locate(tracepoints->resolver, PERF_RECORD_MISC_KERNEL, 0, *address);

	*module = NULL;
	if (location.symbol)
		*address -= location.offset;
	return (char *)location.symbol;
}

/* Even for NAME=VALUE pairs, the library would take each field's conversion from the "print fmt:" line. */
static void parse_fields(struct tep_handle *tep, const struct tracepoint_format *source, struct tep_event **format)
{
	const char *way = memmem(source->text, source->size, PRINT_FMT, strlen(PRINT_FMT));
	struct buf text = { 0 };

	buf_append(&text, source->text, way ? (size_t)(way - source->text) : source->size);
	buf_printf(&text, PRINT_FMT " \"\"\n");
	if (!text.failed)
		tep_parse_format(tep, format, buf_text(&text), text.size, source->system);
	buf_free(&text);
}

/* With by_name, the "print fmt:" line is ignored, and fields are printed as NAME=VALUE. */
static struct tep_event *parse(struct tracepoints *tracepoints, const struct tracepoint_format *source, bool by_name)
{
	struct tep_handle *tep = tep_alloc();
	struct tep_event *format = NULL;

	if (!tep)
		return NULL;
	tep_set_file_bigendian(tep, source->big_endian ? TEP_BIG_ENDIAN : TEP_LITTLE_ENDIAN);
	tep_set_long_size(tep, source->long_size == 4 ? 4 : 8);
	tep_set_function_resolver(tep, name_kernel_address, tracepoints);
	/* If the library fails only on "print fmt:", it still gives the event, marked as failed. */
	if (by_name)
		parse_fields(tep, source, &format);
	else
		tep_parse_format(tep, &format, source->text, source->size, source->system);
	if (!format) {
		tep_free(tep);
		return NULL;
	}
	if (by_name || ((unsigned int)format->flags & TEP_EVENT_FL_FAILED))
		format->flags |= (int)TEP_EVENT_FL_PRINTRAW;

	const bool takes_strings = source->strings && memmem(source->text, source->size, "%s", 2) &&
				   tracepoints->strings_bytes < MAX_KEPT_STRINGS_BYTES;
	char *strings = takes_strings ? strndup(source->strings, source->strings_size) : NULL;
	if (strings) {
		tep_parse_printk_formats(tep, strings);
		tracepoints->strings_bytes += source->strings_size;
	}
	free(strings);
	return format;
}

static void print_data(struct tracepoints *tracepoints, struct tep_event *format, uint32_t size)
{
	struct tep_record record = { .data = tracepoints->data, .size = (int)size };
	const uint16_t id = (uint16_t)format->id;
	const uint16_t stored_id =
		tep_is_file_bigendian(format->tep) == tep_is_bigendian() ? id : __builtin_bswap16(id);

	/* The library finds the format by common_type, which differs if a probe was deleted and defined again. */
	memcpy(tracepoints->data, &stored_id, sizeof(stored_id));
	trace_seq_reset(&tracepoints->text);
	tep_print_event(format->tep, &tracepoints->text, &record, "%s", TEP_PRINT_INFO);
}

/* A damaged format, or one that divides by a field, can crash or hang the library: try it in a child first. */
static bool survives_trial(struct tracepoints *tracepoints, const struct tracepoint_format *source, bool by_name)
{
	int status = 0;

	if (tracepoints->hung_trials == MAX_HUNG_TRIALS)
		return false;

	const pid_t child = fork();
	if (child == 0) {
		const struct rlimit no_core = { 0, 0 }, cpu_time = { TRIAL_SECONDS, TRIAL_SECONDS };

		close(STDERR_FILENO);
		setrlimit(RLIMIT_CORE, &no_core);
		setrlimit(RLIMIT_CPU, &cpu_time);

		struct tep_event *format = parse(tracepoints, source, by_name);
		if (format) {
			tep_reset_function_resolver(format->tep);
			print_data(tracepoints, format, UINT16_MAX);
			tep_free(format->tep);
		}
		_exit(tracepoints->text.len > MAX_TEXT_BYTES);
	}
	while (child > 0 && waitpid(child, &status, 0) < 0 && errno == EINTR)
		continue;
	tracepoints->hung_trials += WIFSIGNALED(status) && (WTERMSIG(status) == SIGKILL || WTERMSIG(status) == SIGXCPU);
	return status == 0;
}

/* With a conversion such as %*d, one sample could ask for gigabytes of padding. %.*s and %*pb pad nothing. */
static bool takes_width_from_data(const struct tracepoint_format *source)
{
	const char *end = source->text + source->size;

	for (const char *at = source->text; (at = memchr(at, '%', (size_t)(end - at)));) {
		for (at++; at < end && *at && strchr("-+ #.0123456789", *at);)
			at++;
		if (end - at >= 2 && *at == '*' && at[1] != 'p' && (at[-1] != '.' || at[1] != 's'))
			return true;
	}
	return false;
}

struct tep_event *tracepoints_format(struct tracepoints *tracepoints, struct stream *stream,
				     const struct data_event *event)
{
	struct tracepoint_format source;

	if (!tracing_data_find(&stream->formats, stream->inputs.current.info, event->attr.config, &source))
		return NULL;

	const size_t known = tracepoints->formats.count;
	struct dictionary_entry *entry = dictionary_add(&tracepoints->formats, source.text, source.size);
	if (!entry || tracepoints->formats.count == known)
		return entry ? entry->pointer : NULL;
	if (!takes_width_from_data(&source) && survives_trial(tracepoints, &source, false))
		entry->pointer = parse(tracepoints, &source, false);
	else if (survives_trial(tracepoints, &source, true))
		entry->pointer = parse(tracepoints, &source, true);
	return entry->pointer;
}

const char *tracepoint_system(const struct tep_event *format)
{
	return format->system;
}

const char *tracepoint_name(const struct tep_event *format)
{
	return format->name;
}

bool tracepoint_fits(const struct tep_event *format, const struct sample *sample)
{
	const struct tep_format_field *const lists[] = { format->format.common_fields, format->format.fields };

	for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
		for (const struct tep_format_field *field = lists[i]; field; field = field->next) {
			if (field->offset < 0 || field->size < 0 ||
			    (uint64_t)field->offset + (uint64_t)field->size > sample->raw_size)
				return false;
		}
	}
	return sample->raw_size >= 2;
}

bool tracepoint_number(struct tep_event *format, const struct sample *sample, const char *field, size_t index,
		       size_t count, uint64_t *out)
{
	const struct tep_format_field *found = tep_find_field(format, field);
	const size_t size = found ? (size_t)found->size / count : 0;

	if (size != 4 && size != 8)
		return false;
	*out = tep_read_number(format->tep, sample->raw + found->offset + index * size, (int)size);
	if (size == 4 && (found->flags & TEP_FIELD_IS_SIGNED))
		*out = (uint64_t)(int64_t)(int32_t)*out;
	return true;
}

void tracepoints_print(struct tracepoints *tracepoints, struct tep_event *format, const struct sample *sample,
		       struct buf *out)
{
	const struct trace_seq *text = &tracepoints->text;

	memcpy(tracepoints->data, sample->raw, sample->raw_size);
	print_data(tracepoints, format, sample->raw_size);
	memset(tracepoints->data, 0, sample->raw_size);
	if (text->state != TRACE_SEQ__GOOD) {
		out->failed = true;
		return;
	}

	size_t start = 0, end = text->len;
	/* Skip the space before NAME=VALUE pairs, and a system call's number, as the line has its name. */
	if (end > strlen(SYSCALL_NUMBER) && memcmp(text->buffer, SYSCALL_NUMBER, strlen(SYSCALL_NUMBER)) == 0) {
		for (start = 1; start < end && text->buffer[start] != ' ';)
			start++;
	}
	start += start < end && text->buffer[start] == ' ';
	while (end > start && (text->buffer[end - 1] == '\n' || text->buffer[end - 1] == ' '))
		end--;
	escape_terminal_bytes(out, text->buffer + start, end - start);
}
