#include "profile/flame/page.h"

#include "base/container/dictionary.h"
#include "base/text/escape.h"
#include "base/time/clock.h"
#include "profile/flame/embed.h"
#include "profile/flame/markup.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

EMBED(flame_page_head, WEB_FILE("head.html"));
EMBED(flame_page_style, WEB_FILE("colors.css") WEB_FILE("page.css"));
EMBED(flame_page_body, WEB_FILE("body.html"));
/* clang-format off */
EMBED(flame_page_script,
      WEB_FILE("dom.js") WEB_FILE("data.js") WEB_FILE("format.js") WEB_FILE("tasks.js") WEB_FILE("weights.js")
      WEB_FILE("search.js") WEB_FILE("tree.js") WEB_FILE("paint.js") WEB_FILE("details.js") WEB_FILE("graph.js")
      WEB_FILE("timeline.js") WEB_FILE("main.js"));
/* clang-format on */

#define MAX_UPTIME_NS (NS_PER_S * 86400 * 365 * 30)
#define DIGIT_BITS 5
#define MORE_DIGITS (1U << DIGIT_BITS)
#define FIRST_DIGIT '?' /* so that '<' is none */

struct page {
	const struct flame_graph *graph;
	const struct profile *profile;
	const struct profile_output *output;
	struct buf *out;
	uint64_t first_slice, slice_count; /* the count is 0 without a timeline */
	struct dictionary texts;	   /* `samples` is a text's number, from 1 */
	struct buf text;
	uint64_t samples; /* that have been put */
};

static bool drain(const struct page *page)
{
	return page->output->drain(page->output->context);
}

/* The lowest digit comes first. */
static void put_number(const struct page *page, uint64_t value)
{
	char digits[64 / DIGIT_BITS + 1];
	size_t count = 0;

	for (; value >= MORE_DIGITS; value >>= DIGIT_BITS)
		digits[count++] = (char)(FIRST_DIGIT + MORE_DIGITS + value % MORE_DIGITS);
	digits[count++] = (char)(FIRST_DIGIT + value);
	buf_append(page->out, digits, count);
}

static void put_step(const struct page *page, uint64_t from, uint64_t to)
{
	put_number(page, to >= from ? 2 * (to - from) : 2 * (from - to) - 1);
}

/* Puts the number of page->text, and empties that. */
static void put_built_text(struct page *page)
{
	struct dictionary_entry *entry = dictionary_add(&page->texts, buf_text(&page->text), page->text.size);

	if (entry && !entry->samples)
		entry->samples = page->texts.count;
	put_number(page, entry ? entry->samples : 0);
	buf_truncate(&page->text, 0);
}

static void put_text(struct page *page, const char *text)
{
	escape_terminal(&page->text, text ? text : "");
	put_built_text(page);
}

static void put_sides(struct page *page)
{
	const struct profile *profile = page->profile;

	put_number(page, flame_is_diff(page->graph) ? SIDE_COUNT : 0);
	for (enum side side = SIDE_A; side <= SIDE_B && flame_is_diff(page->graph); side++) {
		put_text(page, page->graph->config.sides[side]);
		put_text(page, page->graph->config.dates[side]);
		put_number(page, side == SIDE_A ? profile->baseline.span_ns : profile->side.span_ns);
	}
}

static void put_heading(struct page *page)
{
	const struct flame_config *config = &page->graph->config;
	const uint64_t start_ns = page->first_slice * page->profile->slice_ns;

	put_sides(page);
	put_text(page, config->losses);
	put_text(page, config->advice);
	put_number(page, config->is_reversed);
	put_number(page, !page->profile->lacks_dates);
	put_number(page, start_ns / NS_PER_S);
	put_number(page, start_ns % NS_PER_S);
	put_number(page, page->profile->slice_ns);
	put_number(page, page->slice_count);
}

/* What each of the event's samples weighs, or 0 if its cells must say. */
static uint64_t fixed_weight(const struct profile_event *event)
{
	return event->is_wait || event->periods_vary ? 0 : event->last_period;
}

static void put_events(struct page *page)
{
	static const char *const bases[] = {
		[BASIS_PER_SECOND] = "rates", [BASIS_TOTAL] = "totals", [BASIS_SHARE] = "shares"
	};
	const struct measures *measures = &page->graph->measures;

	put_number(page, page->profile->event_count);
	for (size_t i = 0; i < page->profile->event_count; i++) {
		const struct profile_event *event = &page->profile->events[i];

		put_number(page, fixed_weight(event));
		put_number(page, event->is_wait);
	}
	put_number(page, measures->first);
	put_number(page, measures->count);
	for (const struct measure *measure = measures->list; measure < measures->list + measures->count; measure++) {
		for (const struct measure_side *side = measure->sides; side < measure->sides + SIDE_COUNT; side++) {
			put_number(page, side->events[0] + 1);
			put_number(page, side->events[1] + 1);
			put_text(page, side->name);
			put_number(page, side->counts_ns);
		}
		put_text(page, bases[measure->basis]);
		put_number(page, measure->is_wait);
		put_number(page, measure->counts_samples);
		put_number(page, measure->has_idle);
	}
}

static void put_threads(struct page *page)
{
	put_number(page, page->profile->threads.count);
	for (uint32_t i = 0; i < page->profile->threads.count && drain(page); i++) {
		const struct profile_thread *thread = profile_thread(page->profile, i);

		put_number(page, thread->event);
		put_number(page, thread->pid);
		put_number(page, thread->tid);
		put_number(page, thread->is_idle);
		put_text(page, thread->process);
		put_text(page, thread->command);
	}
}

static void put_stacks(struct page *page)
{
	const struct flame_graph *graph = page->graph;

	put_number(page, graph->frames.count);
	for (uint32_t i = 0; i < graph->frames.count && drain(page); i++) {
		const struct flame_frame *frame = flame_frame(graph, i);

		flame_frame_name(frame, &page->text);
		put_built_text(page);
		flame_frame_short_name(frame, &page->text);
		put_built_text(page);
		put_text(page, frame->dso);
		put_text(page, flame_kind_name(frame->kind));
		put_number(page, frame->is_inlined);
		put_number(page, flame_frame_shade(frame));
	}
	put_number(page, graph->stack_count);
	for (uint32_t i = 0; i < graph->stack_count && drain(page); i++) {
		put_number(page, i - flame_stack(graph, i)->caller);
		put_number(page, flame_stack(graph, i)->frame);
	}
}

/* A sample without a time is in the first. */
static uint64_t slice_on_page(const struct page *page, uint64_t slice)
{
	return min_u64(sub_or_zero(slice, page->first_slice), sub_or_zero(page->slice_count, 1));
}

static void put_cells(struct page *page)
{
	const struct profile *profile = page->profile;
	uint64_t last_slice = 0, last_stack = 0;

	put_number(page, profile->cells.count);
	for (uint32_t i = 0; i < profile->cells.count && drain(page); i++) {
		const struct profile_cell *cell = profile_cell(profile, i);
		const uint64_t slice = slice_on_page(page, cell->slice);

		put_step(page, last_stack, page->graph->cell_stacks[i]);
		put_step(page, last_slice, slice);
		put_number(page, cell->thread);
		put_number(page, cell->samples);
		if (!fixed_weight(&profile->events[profile_thread(profile, cell->thread)->event]))
			put_number(page, cell->period);
		page->samples += cell->samples;
		last_stack = page->graph->cell_stacks[i];
		last_slice = slice;
	}
}

/* The kernel tells of a loss with its next record, which may come just after the last sample. */
static void put_losses(const struct page *page)
{
	for (uint32_t i = 0; i < page->profile->losses.count && page->slice_count; i++) {
		const uint64_t slice = profile_loss(page->profile, i)->slice;

		if (slice >= page->first_slice && slice - page->first_slice <= page->slice_count)
			put_number(page, slice_on_page(page, slice) + 1);
	}
	put_number(page, 0);
}

static int by_number(const void *left, const void *right)
{
	const struct dictionary_entry *a = *(const struct dictionary_entry *const *)left,
				      *b = *(const struct dictionary_entry *const *)right;

	return compare_numbers(a->samples, b->samples);
}

/* One to a line, in an element that is not shown. */
static void put_texts(struct page *page)
{
	struct dictionary_entry **texts = dictionary_sorted(&page->texts, by_number);

	page->texts.failed |= !texts;
	for (size_t i = 0; texts && i < page->texts.count && drain(page); i++) {
		buf_append(page->out, "\n", 1);
		markup_append(page->out, texts[i]->key, texts[i]->size);
	}
	free(texts);
}

/* If only some inputs have dates, their times count from 1970 and the others' from a boot, decades apart. */
static bool has_timeline(const struct profile *profile)
{
	return profile->slice_ns && profile->first_ns &&
	       !(profile->lacks_dates && profile->last_ns - profile->first_ns > MAX_UPTIME_NS);
}

bool flame_is_page(const char *start)
{
	return strstr(start, "<meta name=\"generator\" content=\"fastread\">");
}

int flame_page_write(const struct flame_graph *graph, const struct profile_output *output)
{
	const struct profile *profile = graph->profile;
	struct page page = { .graph = graph, .profile = profile, .output = output, .out = output->text };

	if (has_timeline(profile)) {
		page.first_slice = profile->first_ns / profile->slice_ns;
		page.slice_count = profile->last_ns / profile->slice_ns - page.first_slice + 1;
	}
	buf_printf(page.out, "%s<title>", flame_page_head);
	markup_escape(page.out, graph->config.title);
	buf_printf(page.out, "</title>\n<style>\n%s</style>\n%s<script id=\"numbers\" type=\"text/plain\">",
		   flame_page_style, flame_page_body);
	put_heading(&page);
	put_events(&page);
	put_threads(&page);
	put_stacks(&page);
	put_cells(&page);
	put_losses(&page);
	buf_printf(page.out, "</script>\n<div id=\"texts\" data-samples=\"%" PRIu64 "\" hidden>", page.samples);
	put_texts(&page);
	buf_printf(page.out, "</div>\n<script>\n%s</script>\n</html>\n", flame_page_script);

	const bool failed = page.texts.failed || page.text.failed;
	dictionary_free(&page.texts);
	buf_free(&page.text);
	return failed ? -ENOMEM : 0;
}
