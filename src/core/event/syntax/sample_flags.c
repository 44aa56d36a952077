#include "core/event/syntax/sample_flags.h"

#include "base/arch.h"
#include "core/event/syntax/spec.h"

#include <errno.h>
#include <stdio.h>
#include <strings.h>

static const struct named_bits branch_filters[] = {
	{ "u", PERF_SAMPLE_BRANCH_USER },
	{ "k", PERF_SAMPLE_BRANCH_KERNEL },
	{ "hv", PERF_SAMPLE_BRANCH_HV },
	{ "any", PERF_SAMPLE_BRANCH_ANY },
	{ "any_call", PERF_SAMPLE_BRANCH_ANY_CALL },
	{ "any_ret", PERF_SAMPLE_BRANCH_ANY_RETURN },
	{ "ind_call", PERF_SAMPLE_BRANCH_IND_CALL },
	{ "abort_tx", PERF_SAMPLE_BRANCH_ABORT_TX },
	{ "in_tx", PERF_SAMPLE_BRANCH_IN_TX },
	{ "no_tx", PERF_SAMPLE_BRANCH_NO_TX },
	{ "cond", PERF_SAMPLE_BRANCH_COND },
	{ "ind_jmp", PERF_SAMPLE_BRANCH_IND_JUMP },
	{ "call", PERF_SAMPLE_BRANCH_CALL },
	{ "no_flags", PERF_SAMPLE_BRANCH_NO_FLAGS },
	{ "no_cycles", PERF_SAMPLE_BRANCH_NO_CYCLES },
	{ "save_type", PERF_SAMPLE_BRANCH_TYPE_SAVE },
	{ "stack", PERF_SAMPLE_BRANCH_CALL_STACK },
	{ "hw_index", BRANCH_HARDWARE_INDEX },
	{ "priv", BRANCH_SAVE_PRIVILEGE },
	{ "counter", BRANCH_COUNTERS },
	{ NULL, 0 },
};

static const struct named_bits call_graph_modes[] = {
	{ "fp", CALL_GRAPH_FP },
	{ "dwarf", CALL_GRAPH_DWARF },
	{ "lbr", CALL_GRAPH_LBR },
	{ "no", CALL_GRAPH_NONE },
	{ NULL, 0 },
};

static int look_up(const struct named_bits *table, const char *what, const char *word, size_t length, uint64_t *bits,
		   struct error *err)
{
	struct buf choices = { 0 };

	for (const struct named_bits *row = table; row->name; row++) {
		if (strlen(row->name) == length && strncasecmp(row->name, word, length) == 0) {
			*bits |= row->bits;
			return 0;
		}
	}
	for (const struct named_bits *row = table; row->name; row++)
		buf_printf(&choices, " %s", row->name);
	if (length == 1 && *word == '?')
		error_set_kind(err, ERROR_USAGE, -EINVAL, "available %ss:%s", what, buf_text(&choices));
	else
		error_set_kind(err, ERROR_USAGE, -EINVAL, "unknown %s '%.*s'; choose among%s", what,
			       (int)min_u64(length, 100), word, buf_text(&choices));
	buf_free(&choices);
	return -EINVAL;
}

static int parse_words(const struct named_bits *table, const char *what, const char *text, uint64_t *out,
		       struct error *err)
{
	uint64_t bits = 0;

	for (const char *word = text;; word++) {
		word += strspn(word, " ");

		const size_t length = strcspn(word, ",");
		const int rc = look_up(table, what, word, length, &bits, err);

		if (rc < 0)
			return rc;
		word += length;
		if (*word == '\0')
			break;
	}
	*out = bits;
	return 0;
}

int parse_call_graph_mode(const char *text, size_t length, enum call_graph *mode, struct error *err)
{
	uint64_t found = 0;
	const int rc = look_up(call_graph_modes, "call graph mode", text, length, &found, err);

	*mode = (enum call_graph)found;
	return rc;
}

int parse_stack_bytes(const char *text, uint32_t *bytes, struct error *err)
{
	uint64_t value;

	if (!spec_parse_number(text, &value) || value == 0 || value > RECORD_MAX_BYTES)
		return error_set_kind(err, ERROR_USAGE, -EINVAL,
				      "'%.100s' is not a size for a stack dump; give 8 to %d bytes", text,
				      RECORD_MAX_BYTES);
	*bytes = (uint32_t)align_up(value, 8);
	return 0;
}

int parse_max_stack(const char *text, uint32_t *frames, struct error *err)
{
	uint64_t value;

	if (!spec_parse_number(text, &value) || value > UINT16_MAX)
		return error_set_kind(err, ERROR_USAGE, -EINVAL,
				      "'%.100s' is not a depth for call chains; give at most %d frames", text,
				      UINT16_MAX);
	*frames = (uint32_t)value;
	return 0;
}

/* What follows "fp,": a depth and the word defer, in any order. */
static int parse_fp_settings(const char *text, struct event_options *options, struct error *err)
{
	for (const char *word = text;; word++) {
		word += strspn(word, " ");

		const size_t length = strcspn(word, ",");
		char copy[100];

		snprintf(copy, sizeof(copy), "%.*s", (int)min_u64(length, sizeof(copy) - 1), word);
		if (strcasecmp(copy, "defer") == 0)
			options->defer_user_frames = true;
		else if (parse_max_stack(copy, &options->max_stack, err) < 0)
			return err->code;
		word += length;
		if (*word == '\0')
			return 0;
	}
}

int event_parse_call_graph(const char *text, struct event_options *options, struct error *err)
{
	text += strspn(text, " ");

	const size_t length = strcspn(text, ",");
	const int rc = parse_call_graph_mode(text, length, &options->call_graph, err);

	if (rc < 0 || text[length] == '\0')
		return rc;

	const char *rest = text + length + 1 + strspn(text + length + 1, " ");

	if (options->call_graph == CALL_GRAPH_DWARF)
		return parse_stack_bytes(rest, &options->stack_bytes, err);
	if (options->call_graph == CALL_GRAPH_FP)
		return parse_fp_settings(rest, options, err);
	return error_set_kind(err, ERROR_USAGE, -EINVAL, "only fp and dwarf call graphs take a size; write just '%.*s'",
			      (int)length, text);
}

int event_parse_branch_filter(const char *text, uint64_t *branch_type, struct error *err)
{
	const int rc = parse_words(branch_filters, "branch filter", text, branch_type, err);

	if (rc == 0 && (*branch_type & ~(uint64_t)PERF_SAMPLE_BRANCH_PLM_ALL) == 0)
		*branch_type |= PERF_SAMPLE_BRANCH_ANY;
	return rc;
}

int event_parse_registers(const char *text, uint64_t *mask, struct error *err)
{
	if (arch_all_registers() == 0)
		return error_set(err, -EOPNOTSUPP,
				 "the registers of this architecture are not known; record without them");
	if (text)
		return parse_words(arch_registers(), "register", text, mask, err);
	*mask = arch_all_registers();
	return 0;
}

int event_parse_interrupt_registers(const char *text, uint64_t *mask, struct error *err)
{
	struct named_bits table[64 + 1]; /* no more registers than a mask has bits */
	size_t count = 0;

	if (!text || arch_all_simd_registers() == 0) {
		const int rc = event_parse_registers(text, mask, err);

		*mask |= arch_all_simd_registers();
		return rc;
	}
	for (const struct named_bits *row = arch_registers(); row->name; row++)
		table[count++] = *row;
	for (const struct named_bits *row = arch_simd_registers(); row->name; row++)
		table[count++] = *row;
	table[count] = (struct named_bits){ 0 };
	return parse_words(table, "register", text, mask, err);
}
