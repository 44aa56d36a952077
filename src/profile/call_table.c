#include "profile/call_table.h"

#include "base/text/escape.h"
#include "profile/columns.h"
#include "profile/table.h"

#include <inttypes.h>

#define INDENT 2
#define MAX_LEVELS 32 /* that are indented; a deeper node has its depth written out */
#define MIN_NAME_WIDTH 12

static void write_heading(const struct profile_event *event, const struct call_tree *tree, const struct call_node *root,
			  const struct screen *screen, struct buf *out)
{
	const bool of_callees = tree->direction == DIRECTION_CALLEES;
	const size_t start = out->size;

	table_write_event(event, out);
	buf_printf(out, "# %s: the function has %.2f%% with all that it calls, and %.2f%% by itself\n",
		   of_callees ? "Callees" : "Callers", 100 * weight_share(root->total, event),
		   100 * weight_share(root->self, event));
	screen_wrap(screen, out, start);
	table_write_headings(event, of_callees, true, out);
	buf_printf(out, "  Symbol\n");
}

static void write_name(const struct profile *profile, const struct function *function, const struct call_node *node,
		       struct buf *out)
{
	struct profile_frame frame = *profile_frame(profile, node->depth ? node->frame : function->frame);

	if (!node->depth) {
		frame.symbol = buf_text(&function->name);
		frame.is_inlined = false;
	}
	if (frame.is_cut)
		buf_printf(out, "[stack cut here]");
	else
		columns_write_symbol(&frame, true, out);
	if (!node->depth && function->symbol_count > 1)
		buf_printf(out, " (%zu symbols)", function->symbol_count);
}

static void write_node(const struct profile *profile, const struct call_tree *tree, const struct call_node *node,
		       const struct screen *screen, struct buf *out)
{
	const size_t line_start = out->size;
	const size_t taken = table_write_numbers(&profile->events[node->event], node->total,
						 tree->direction == DIRECTION_CALLEES ? &node->self : NULL, true, out);
	const size_t levels =
		screen->columns ? min_u64(sub_or_zero(screen->columns, taken) / 3 / INDENT, MAX_LEVELS) : MAX_LEVELS;

	buf_printf(out, "  %*s", (int)(INDENT * min_u64(node->depth, levels)), "");
	if (node->depth > levels)
		buf_printf(out, "%" PRIu32 ": ", node->depth);

	const size_t start = out->size;
	write_name(profile, tree->function, node, out);
	if (screen->columns)
		screen_shorten(out, start, max_u64(sub_or_zero(screen->columns, start - line_start), MIN_NAME_WIDTH));
	buf_printf(out, "\n");
}

void call_table_write(const struct profile *profile, const struct call_tree *tree, const struct screen *screen,
		      const struct profile_output *output)
{
	for (size_t at = 0; at < tree->count && output->drain(output->context);) {
		const struct call_node *root = call_tree_listed(tree, at);

		write_heading(&profile->events[root->event], tree, root, screen, output->text);
		do
			write_node(profile, tree, call_tree_listed(tree, at++), screen, output->text);
		while (at < tree->count && call_tree_listed(tree, at)->depth && output->drain(output->context));
		screen_write_rest(screen, root->omitted, output->text);
	}
}
