#include "stress/options.h"

#include "base/text/units.h"
#include "core/ring/reader.h"

#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>

#define MAX_RECORDS UINT64_C(10000000000)
#define MIN_RING_BYTES (256 * KIB) /* four of the largest records */
#define DEFAULT_RECORDS UINT64_C(10000000)
#define DEFAULT_RECORD_BYTES GIB

/* As the recorder sizes the rings of a tracepoint. */
#define DEFAULT_RING_BYTES (16 * MIB)
#define DEFAULT_ALL_RINGS_BYTES GIB

static const struct flag {
	const char *name, *value, *help;
	int key;
} flags[] = {
	{ "rings", "N", "rings, from 1 to 1024 (8)", 'r' },
	{ "idle", "N", "how many of them get no record (0)", 'i' },
	{ "records", "N", "records in all, such as 20M (10M, or about 1 GiB of large ones)", 'n' },
	{ "rate", "N", "records a second in all (flat out; a producer waits while its ring is full)", 'R' },
	{ "mix", "NAME", "syscall (one tracepoint), mixed (syscalls, sched, kmem), callchain or stack (syscall)", 'm' },
	{ "size", "MIN[-MAX]", "instead of a mix: records of so many bytes, from 64 to 65528", 's' },
	{ "skew", "TIME", "records reach the last busy ring this long after their stamps, up to 10ms (0)", 'k' },
	{ "hot", "PERCENT", "a producer's share of records that goes to its first ring on top (0)", 'H' },
	{ "rotate", "TIME|SIZE", "start a new file after so long, or so many bytes on disk", 't' },
	{ "level", "N", "zstd's level, up to 22; 0 writes plain (1)", 'l' },
	{ "ring-size", "SIZE", "a power of two from 256K (16M, and 1G in all at most)", 'b' },
	{ "producers", "N", "threads that write the rings (a quarter of the CPUs)", 'p' },
	{ "output", "FILE", "keep the recording there (a temporary file)", 'o' },
	{ "compare", "WHAT", "zstd, heap or idle: see below", 'c' },
	{ "plant", "FAULT", "make the last record missing, doubled, altered or late, to see the check fail", 'f' },
	{ "json", NULL, "print one JSON object", 'j' },
	{ "help", NULL, "print this", 'h' },
};

/* By key: what the merge alone has no use for. */
static const char pipeline_keys[] = "iRmskHtlbpof";

void options_print_help(void)
{
	puts("usage: ringstress [OPTION]...\n\n"
	     "Writes perf records into rings in plain memory, and has fastrec's readers, merger, workers and\n"
	     "writer take them. Then checks that the output has each record once, intact and in order, and prints\n"
	     "the CPU time of each stage. Unlike a recording, it never sheds samples or compresses less than asked:\n"
	     "the producers wait instead. Defaults are in brackets.\n");
	for (const struct flag *flag = flags; flag < flags + ARRAY_SIZE(flags); flag++)
		printf("  --%s %-*s %s\n", flag->name, 19 - (int)strlen(flag->name), flag->value ? flag->value : "",
		       flag->help);
	puts("\nEach comparison gives a ratio of two measurements from the same run:\n"
	     "  zstd  the whole pipeline's CPU time, over that of libzstd's level 1 alone on the same bytes\n"
	     "  heap  how much faster the merge alone is than one binary heap, on interleaved 96-byte records\n"
	     "  idle  the pipeline's CPU time, over what it takes without the idle rings\n\n"
	     "The exit status is 0 if the check passed, 1 if it or the run failed, and 2 for a bad command line.");
}

static int refuse(struct error *err, const char *text)
{
	return error_set(err, -EINVAL, "%s", text);
}

static int parse_count(const char *text, uint64_t least, uint64_t most, uint64_t *out, struct error *err)
{
	if (units_parse_count(text, out, err) < 0)
		return err->code;
	if (*out < least || *out > most)
		return error_set(err, -EINVAL, "%s is out of range; give %" PRIu64 " to %" PRIu64, text, least, most);
	return 0;
}

/* Returns the text's place among names, of which some may be NULL; or -EINVAL. */
static int parse_name(const char *text, const char *const *names, size_t count, struct error *err)
{
	struct buf choices = { 0 };

	for (size_t i = 0; i < count; i++)
		if (names[i] && strcmp(names[i], text) == 0)
			return (int)i;
	for (size_t i = 0; i < count; i++)
		if (names[i])
			buf_printf(&choices, "%s%s", choices.size ? ", " : "", names[i]);
	error_set(err, -EINVAL, "'%s' is unknown; give one of %s", text, buf_text(&choices));
	buf_free(&choices);
	return -EINVAL;
}

static int parse_sizes(const char *text, struct mix *mix, struct error *err)
{
	const char *dash = strchr(text, '-');
	char first[64];
	uint64_t least, most;

	snprintf(first, sizeof(first), "%.*s", (int)strcspn(text, "-"), text);
	if (units_parse_size(first, 1, &least, err) < 0 || units_parse_size(dash ? dash + 1 : text, 1, &most, err) < 0)
		return err->code;
	if (least < MIX_MIN_BYTES || most > RECORD_MAX_BYTES || least > most || least % 8 || most % 8)
		return error_set(err, -EINVAL, "no record is %s bytes long; give multiples of 8 from %d to %d, rising",
				 text, MIX_MIN_BYTES, RECORD_MAX_BYTES);
	*mix = (struct mix){ MIX_SIZED, (uint32_t)least, (uint32_t)most };
	return 0;
}

static int parse_skew(const char *text, uint64_t *out_ns, struct error *err)
{
	if (units_parse_time(text, 0, out_ns, err) < 0)
		return err->code;
	if (*out_ns > READER_SLACK_NS)
		return error_set(err, -EINVAL, "the readers allow a record %" PRIu64 "ms to arrive; give no more",
				 READER_SLACK_NS / NS_PER_MS);
	return 0;
}

static int parse_rotation(const char *text, struct options *options, struct error *err)
{
	enum quantity kind;
	uint64_t value;

	if (units_parse_size_or_time(text, &kind, &value, err) < 0)
		return err->code;
	if (value < (kind == QUANTITY_TIME ? NS_PER_MS : 4 * KIB))
		return error_set(err, -EINVAL, "%s is too little; give at least 1ms or 4K", text);
	*(kind == QUANTITY_TIME ? &options->rotation_ns : &options->rotation_bytes) = value;
	return 0;
}

static int parse_ring_size(const char *text, uint64_t *out_bytes, struct error *err)
{
	if (units_parse_size(text, 1, out_bytes, err) < 0)
		return err->code;
	if (*out_bytes < MIN_RING_BYTES || *out_bytes > RING_MAX_BYTES || *out_bytes != floor_pow2(*out_bytes))
		return error_set(err, -EINVAL, "no ring is %s long; give a power of two from 256K to 2G", text);
	return 0;
}

static int set_choice(struct options *options, int key, const char *text, struct error *err)
{
	static const char *const mixes[] = { "syscall", "mixed", "callchain", "stack" };
	static const char *const comparisons[] = { NULL, "zstd", "heap", "idle" };
	static const char *const faults[] = { NULL, "missing", "doubled", "altered", "late" };
	int place;

	if (key == 'm' && (place = parse_name(text, mixes, ARRAY_SIZE(mixes), err)) >= 0)
		options->mix.kind = (enum mix_kind)place;
	if (key == 'c' && (place = parse_name(text, comparisons, ARRAY_SIZE(comparisons), err)) >= 0)
		options->comparison = (enum comparison)place;
	if (key == 'f' && (place = parse_name(text, faults, ARRAY_SIZE(faults), err)) >= 0)
		options->fault = (enum fault)place;
	return err->code;
}

static int set(struct options *options, int key, const char *text, struct error *err)
{
	switch (key) {
	case 'r':
		return parse_count(text, 1, MAX_RINGS, &options->rings, err);
	case 'i':
		return parse_count(text, 0, MAX_RINGS - 1, &options->idle_rings, err);
	case 'n':
		return parse_count(text, 1, MAX_RECORDS, &options->records, err);
	case 'R':
		return parse_count(text, 1, NS_PER_S, &options->rate_hz, err);
	case 'H':
		return parse_count(text, 0, 100, &options->hot_percent, err);
	case 'l':
		return parse_count(text, 0, 22, &options->level, err);
	case 'p':
		return parse_count(text, 1, MAX_PRODUCERS, &options->producers, err);
	case 's':
		return parse_sizes(text, &options->mix, err);
	case 'k':
		return parse_skew(text, &options->skew_ns, err);
	case 't':
		return parse_rotation(text, options, err);
	case 'b':
		return parse_ring_size(text, &options->ring_bytes, err);
	case 'o':
		options->output = text;
		return 0;
	case 'j':
		options->json = true;
		return 0;
	case 'h':
		options->help = true;
		return 0;
	default:
		return set_choice(options, key, text, err);
	}
}

/* given is indexed by key. */
static int check_together(const struct options *options, const bool *given, struct error *err)
{
	for (const struct flag *flag = flags; flag < flags + ARRAY_SIZE(flags); flag++)
		if (options->comparison == COMPARE_HEAP && given[flag->key] && strchr(pipeline_keys, flag->key))
			return error_set(err, -EINVAL, "--compare heap runs the merge alone; leave out --%s",
					 flag->name);
	if (given['m'] && given['s'])
		return refuse(err, "a mix has sizes of its own; give either --mix or --size");
	if (options->idle_rings >= options->rings)
		return refuse(err, "every ring would be idle; give --idle less than --rings");
	if (options->producers > options_busy_rings(options))
		return refuse(err, "a ring has one producer; give no more --producers than there are busy rings");
	if (options->comparison == COMPARE_IDLE && !options->idle_rings)
		return refuse(err, "--compare idle needs idle rings; give --idle too");
	if (options->comparison == COMPARE_IDLE && options->output)
		return refuse(err, "--compare idle makes two recordings; leave out --output");
	if (options->fault && options->records < 2)
		return refuse(err, "--plant needs a record before the faulty one; give at least --records 2");
	return 0;
}

static void fill_defaults(struct options *options)
{
	struct cpu_set cpus;

	thread_get_cpus(&cpus);
	if (!options->producers)
		options->producers =
			clamp_u64(cpu_set_count(&cpus) / 4, 1, min_u64(options_busy_rings(options), MAX_PRODUCERS));
	if (!options->ring_bytes)
		options->ring_bytes = min_u64(floor_pow2(DEFAULT_ALL_RINGS_BYTES / options->rings), DEFAULT_RING_BYTES);
}

int options_parse(struct options *out, int argc, char **argv, struct error *err)
{
	struct option known[ARRAY_SIZE(flags) + 1] = { 0 };
	bool given[128] = { 0 };
	struct error cause = { 0 };

	*out = (struct options){ .rings = 8, .level = 1 };
	for (size_t i = 0; i < ARRAY_SIZE(flags); i++)
		known[i] = (struct option){ .name = flags[i].name, .has_arg = !!flags[i].value, .val = flags[i].key };
	for (int key, place = 0, at = optind; (key = getopt_long(argc, argv, "+:h", known, &place)) != -1;
	     at = optind) {
		if (key == ':')
			return error_set(err, -EINVAL, "%s needs a value; see --help", argv[at]);
		if (key == '?')
			return error_set(err, -EINVAL, "%s is no option, or could be several; see --help", argv[at]);
		if (set(out, key, optarg, &cause) < 0)
			return error_set(err, cause.code, "--%s: %s", flags[place].name, cause.text);
		given[key] = true;
	}
	if (optind < argc)
		return error_set(err, -EINVAL, "'%s' is no option; see --help", argv[optind]);
	if (!out->records)
		out->records = min_u64(DEFAULT_RECORDS, DEFAULT_RECORD_BYTES / mix_typical_bytes(&out->mix));
	if (check_together(out, given, err) < 0)
		return err->code;
	fill_defaults(out);
	return 0;
}
