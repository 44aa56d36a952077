#include "profile/flame/picture.h"

#include "base/text/escape.h"
#include "base/text/units.h"
#include "base/time/clock.h"
#include "profile/flame/boxes.h"
#include "profile/flame/embed.h"
#include "profile/flame/markup.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

EMBED(flame_picture_style, WEB_FILE("picture.css"));

/* In pixels. */
#define WIDTH 1200
#define MARGIN 16
#define GRAPH_WIDTH (WIDTH - 2 * MARGIN)
#define MIN_BOX_WIDTH 2.0
#define ROW_HEIGHT 19
#define LINE_HEIGHT 20
#define TITLE_HEIGHT 50
#define COLUMN_WIDTH 7.25 /* of a character of the labels' font */
#define PADDING 4

#define TITLE_COLUMNS 105
#define LINE_COLUMNS 160
#define TOOLTIP_COLUMNS 400
#define CHANGE_STEPS 4

struct picture {
	const struct flame_graph *graph;
	const struct measure *measure;
	struct boxes boxes;
	struct buf *out;
	struct buf text; /* printable, and not yet markup */
	uint32_t top;	 /* of what comes next */
};

/* Writes picture->text, shortened to that many columns, and empties it. */
static void put_text(struct picture *picture, size_t columns)
{
	const char *text = buf_text(&picture->text);
	size_t used = 0, fitting = 0, size = 0;

	for (; text[size] && used <= columns; size++) {
		const uint8_t byte = (uint8_t)text[size];

		if ((byte & 0xc0) == 0x80)
			continue;
		if (used < columns)
			fitting = size;
		used += byte >= 0xe3 ? 2 : 1; /* from U+3000 on, most are wide */
	}
	markup_append(picture->out, text, used <= columns ? size : fitting);
	if (used > columns)
		buf_printf(picture->out, "…");
	buf_truncate(&picture->text, 0);
}

static void add_weight(struct picture *picture, enum side side, double weight)
{
	if (!picture->measure->sides[side].counts_ns)
		buf_printf(&picture->text, "%.0f", weight);
	else if (weight >= (double)NS_PER_S)
		buf_printf(&picture->text, "%.2f s", weight / (double)NS_PER_S);
	else if (weight >= (double)NS_PER_MS || weight <= 0)
		buf_printf(&picture->text, "%.1f ms", weight / (double)NS_PER_MS);
	else
		buf_printf(&picture->text, "%.1f µs", weight / 1000);
}

static void put_line(struct picture *picture, const char *style)
{
	buf_printf(picture->out, "<text class=\"%s\" x=\"%d\" y=\"%" PRIu32 "\">", style, MARGIN, picture->top);
	put_text(picture, LINE_COLUMNS);
	buf_printf(picture->out, "</text>\n");
	picture->top += LINE_HEIGHT;
}

static void add_total(struct picture *picture, enum side side)
{
	const struct measure *measure = picture->measure;

	add_weight(picture, side, picture->boxes.list[0].weights[side]);
	if (measure->sides[side].counts_ns) {
		buf_printf(&picture->text, " %s the CPU",
			   !measure->sides[side].name ? "on and off"
			   : measure->is_wait	      ? "off"
						      : "on");
	} else {
		buf_printf(&picture->text, " ");
		escape_terminal(&picture->text, measure->sides[side].name);
	}
	buf_printf(&picture->text, " in %" PRIu64 " sample%s", picture->boxes.samples[side],
		   plural(picture->boxes.samples[side]));
	if (picture->graph->config.dates[side])
		buf_printf(&picture->text, " · %s", picture->graph->config.dates[side]);
}

static void put_heading(struct picture *picture)
{
	static const char *const bases[] = {
		[BASIS_PER_SECOND] = "per second", [BASIS_TOTAL] = "by totals", [BASIS_SHARE] = "by shares"
	};
	const struct flame_config *config = &picture->graph->config;
	const double *totals = picture->boxes.list[0].weights;
	const char *const warnings[] = { config->losses, config->advice };

	buf_printf(picture->out, "<text class=\"title\" x=\"%d\" y=\"30\">", MARGIN);
	escape_terminal(&picture->text, config->title);
	put_text(picture, TITLE_COLUMNS);
	buf_printf(picture->out, "</text>\n");
	picture->top = TITLE_HEIGHT + 2;
	for (enum side side = SIDE_A; side <= SIDE_B && flame_is_diff(picture->graph); side++) {
		buf_printf(&picture->text, "%s: ", side == SIDE_A ? "A" : "B");
		add_total(picture, side);
		buf_printf(&picture->text, " · ");
		escape_terminal(&picture->text, config->sides[side]);
		put_line(picture, "note");
	}
	if (flame_is_diff(picture->graph))
		buf_printf(&picture->text, "Compared %s · widths of A and B together", bases[picture->measure->basis]);
	else
		add_total(picture, SIDE_B);
	buf_printf(&picture->text, " · %s first", config->is_reversed ? "callees" : "callers");
	if (picture->boxes.idle_weight > 0)
		buf_printf(&picture->text, " · idle left out: %.2f%%",
			   100 * picture->boxes.idle_weight /
				   (picture->boxes.idle_weight + totals[SIDE_A] + totals[SIDE_B]));
	if (picture->boxes.is_too_deep)
		buf_printf(&picture->text, " · only the first %" PRIu32 " rows", picture->boxes.rows);
	put_line(picture, "note");
	for (size_t i = 0; i < ARRAY_SIZE(warnings); i++) {
		if (warnings[i]) {
			escape_terminal(&picture->text, warnings[i]);
			put_line(picture, "warning");
		}
	}
	picture->top -= LINE_HEIGHT / 3;
}

/* A line along the lower edge tells the kind without colour. */
static void put_shape(struct buf *out, const struct flame_frame *frame, double left, uint32_t top, double width)
{
	const bool has_line = frame->is_inlined || (frame->kind != FLAME_USER && frame->kind != FLAME_PROCESS);

	buf_printf(out, "<rect x=\"%.1f\" y=\"%" PRIu32 "\" width=\"%.1f\" height=\"%d\" rx=\"2\"/>", left, top, width,
		   ROW_HEIGHT - 1);
	if (has_line)
		buf_printf(out, "<path d=\"M%.1f %" PRIu32 "h%.1f\"/>", left, top + ROW_HEIGHT - 2, width);
}

/* From -CHANGE_STEPS, gone in B, to CHANGE_STEPS, new in B. web/paint.js has the same steps. */
static int change_step(double a, double b)
{
	const double ratio = fmax(a, b) / fmax(fmin(a, b), 1e-30);
	const int step = (ratio >= 1.05) + (ratio >= 1.25) + (ratio >= 2) + (fmin(a, b) <= 0);

	return b > a ? step : -step;
}

static void put_group(struct buf *out, const struct flame_frame *frame, const int *step)
{
	buf_printf(out, "<g class=\"%s", flame_kind_name(frame->kind));
	if (step)
		buf_printf(out, " %s%d", *step > 0 ? "more" : *step < 0 ? "less" : "same", abs(*step));
	else
		buf_printf(out, " s%" PRIu32, flame_frame_shade(frame));
	buf_printf(out, "%s\">", frame->is_inlined ? " inlined" : "");
}

static void put_tooltip(struct picture *picture, const struct box *box, const struct flame_frame *frame)
{
	buf_printf(picture->out, "<title>");
	flame_frame_name(frame, &picture->text);
	put_text(picture, TOOLTIP_COLUMNS);
	if (frame->kind == FLAME_KERNEL || frame->kind == FLAME_JIT)
		buf_printf(&picture->text, " [%s]", frame->kind == FLAME_JIT ? "JIT" : "kernel");
	buf_printf(&picture->text, "%s (", frame->is_inlined ? " [inlined]" : "");
	for (enum side side = flame_is_diff(picture->graph) ? SIDE_A : SIDE_B; side <= SIDE_B; side++) {
		if (flame_is_diff(picture->graph))
			buf_printf(&picture->text, "%s", side == SIDE_A ? "A: " : "; B: ");
		add_weight(picture, side, box->weights[side]);
		buf_printf(&picture->text, ", %.2f%%",
			   100 * box->weights[side] / fmax(picture->boxes.list[0].weights[side], 1));
	}
	put_text(picture, TOOLTIP_COLUMNS);
	buf_printf(picture->out, ")</title>");
}

static void put_box(struct picture *picture, const struct box *box)
{
	static const struct flame_frame all = { .symbol = "all", .kind = FLAME_PROCESS };
	const struct flame_frame *frame = box->frame == NO_FRAME ? &all : flame_frame(picture->graph, box->frame);
	const double a = box->weights[SIDE_A] * picture->boxes.scales[SIDE_A],
		     b = box->weights[SIDE_B] * picture->boxes.scales[SIDE_B];
	const int step = flame_is_diff(picture->graph) ? change_step(a, b) : 0;
	const double left = MARGIN + box->left * GRAPH_WIDTH, width = box->width * GRAPH_WIDTH - 0.7;
	const uint32_t top = picture->top + box->row * ROW_HEIGHT;
	const size_t columns = (size_t)(fmax(width - 1.5 * PADDING, 0) / COLUMN_WIDTH);

	put_group(picture->out, frame, flame_is_diff(picture->graph) ? &step : NULL);
	put_tooltip(picture, box, frame);
	put_shape(picture->out, frame, left, top, width);
	if (columns >= 4) {
		buf_printf(picture->out, "<text x=\"%.0f\" y=\"%" PRIu32 "\">", left + PADDING, top + 13);
		flame_frame_name(frame, &picture->text);
		if (picture->text.size + (step ? 2 : 0) > columns) {
			buf_truncate(&picture->text, 0);
			flame_frame_short_name(frame, &picture->text);
		}
		buf_printf(picture->out, "%s", step > 0 ? "▲ " : step < 0 ? "▼ " : "");
		put_text(picture, step ? columns - 2 : columns);
		buf_printf(picture->out, "</text>");
	}
	buf_printf(picture->out, "</g>\n");
}

/* Returns where the next one starts. */
static double put_key(const struct picture *picture, const struct flame_frame *frame, const int *step, double left,
		      const char *label)
{
	put_group(picture->out, frame, step);
	put_shape(picture->out, frame, left, picture->top, 20);
	buf_printf(picture->out, "</g><text class=\"note\" x=\"%.0f\" y=\"%" PRIu32 "\">%s</text>\n", left + 26,
		   picture->top + 13, label);
	return left + (*label ? 44 + COLUMN_WIDTH * (double)strlen(label) : 21);
}

static void put_legend(const struct picture *picture)
{
	static const char *const kinds[] = { [FLAME_USER] = "user",
					     [FLAME_KERNEL] = "kernel",
					     [FLAME_JIT] = "JIT",
					     [FLAME_PROCESS] = "process",
					     [FLAME_CUT] = "cut stack" };
	static const char *const changes[2 * CHANGE_STEPS + 1] = { "gone", "", "",     "shrank", "same",
								   "",	   "", "grew", "new" };
	const struct flame_frame plain = { .kind = FLAME_USER }, inlined = { .kind = FLAME_USER, .is_inlined = true };
	const bool is_diff = flame_is_diff(picture->graph);
	bool has_kind[FLAME_KIND_COUNT] = { false }, has_inlined = false;
	const int same = 0;
	double left = MARGIN;

	for (uint32_t i = 1; i < picture->boxes.count; i++) {
		const struct flame_frame *frame = flame_frame(picture->graph, picture->boxes.list[i].frame);

		has_kind[frame->kind] = true;
		has_inlined |= frame->is_inlined;
	}
	for (int step = -CHANGE_STEPS; step <= CHANGE_STEPS && is_diff; step++)
		left = put_key(picture, &plain, &step, left, changes[step + CHANGE_STEPS]);
	for (uint32_t kind = 0; kind < FLAME_KIND_COUNT; kind++) {
		if (has_kind[kind] && !(is_diff && (kind == FLAME_USER || kind == FLAME_PROCESS)))
			left = put_key(picture, &(struct flame_frame){ .kind = kind }, is_diff ? &same : NULL, left,
				       kinds[kind]);
	}
	if (has_inlined)
		put_key(picture, &inlined, is_diff ? &same : NULL, left, "inlined");
}

/* The height comes first in the file and is known last, so the body is drawn aside. */
int flame_picture_write(const struct flame_graph *graph, const struct profile_output *output)
{
	struct buf body = { 0 };
	struct picture picture = { .graph = graph,
				   .measure = &graph->measures.list[graph->measures.first],
				   .out = &body };
	int code = boxes_lay_out(&picture.boxes, graph, MIN_BOX_WIDTH / GRAPH_WIDTH);

	if (!code) {
		put_heading(&picture);
		put_legend(&picture);
		picture.top += ROW_HEIGHT + MARGIN / 2;
		for (uint32_t i = 0; i < picture.boxes.count; i++)
			put_box(&picture, &picture.boxes.list[i]);

		const uint32_t height = picture.top + picture.boxes.rows * ROW_HEIGHT + MARGIN;
		buf_printf(output->text,
			   "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%" PRIu32
			   "\" viewBox=\"0 0 %d %" PRIu32 "\">\n<style>\n%s</style>\n"
			   "<rect class=\"ground\" width=\"100%%\" height=\"100%%\" rx=\"8\"/>\n%s</svg>\n",
			   WIDTH, height, WIDTH, height, flame_picture_style, buf_text(&body));
		code = body.failed || picture.text.failed ? -ENOMEM : 0;
	}
	free(picture.boxes.list);
	buf_free(&picture.text);
	buf_free(&body);
	return code;
}
