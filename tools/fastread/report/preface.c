#include "fastread/report/preface.h"

#include "base/text/escape.h"
#include "base/text/units.h"
#include "base/time/clock.h"
#include "fastread/cli/printer.h"

#include <inttypes.h>

#define MAX_LISTED_DSOS 8

void preface_write_unresolved(const struct profile *profile, const struct dso *const *dsos, struct buf *out)
{
	size_t i;

	buf_printf(out, "# Unresolved: %" PRIu64 " without a command, %" PRIu64 " without a symbol\n",
		   profile->unknown_command, profile->unknown_symbol);
	for (i = 0; dsos[i] && i < MAX_LISTED_DSOS; i++) {
		buf_printf(out, "#   %" PRIu64 " in ", dsos[i]->unresolved_samples);
		escape_terminal(out, dso_label(dsos[i]));
		buf_printf(out, ": %s\n", dso_unresolved_reason(dsos[i]));
	}
	if (dsos[i])
		buf_printf(out, "#   and in other images, which --json lists\n");
}

void preface_write_counts(const struct tally *total, struct buf *out)
{
	buf_printf(out, "# Samples: %" PRIu64 " in %.3f s\n# Lost: ", total->counts.samples,
		   (double)(total->last_sample_ns - total->first_sample_ns) / NS_PER_S);
	tally_describe_lack(total, out);
	buf_printf(out, "\n# Throttled: %" PRIu64 " time%s%s\n", total->counts.throttled,
		   plural(total->counts.throttled),
		   total->counts.throttled ? ", so busy stretches have too few samples" : "");
	if (stack_counts_total(&total->stacks)) {
		buf_printf(out, "# Stacks: ");
		stack_counts_describe(&total->stacks, out);
		buf_printf(out, "\n");
	}
	if (total->unfinished_files)
		buf_printf(out, "# Unfinished: %" PRIu64 " file%s, read up to the last checkpoint\n",
			   total->unfinished_files, plural(total->unfinished_files));
	if (total->repeated_files)
		buf_printf(out, "# Repeated: %" PRIu64 " file%s, left out\n", total->repeated_files,
			   plural(total->repeated_files));
	tally_describe_extent(total, "# Inputs: ", "\n", out);
}
