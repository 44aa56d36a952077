#include "symbol/dwarf_source.h"

#include "base/container/map64.h"
#include "base/system/file.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <errno.h>
#include <stdlib.h>

#define MAX_RANGES (1U << 24) /* in all: any number of entries can share one long list of them */
#define OVERLAPS_SEARCHED 8

struct range {
	uint64_t start, end;
	Dwarf_Die die;
};

struct dwarf_source {
	struct elf_file file, alt_file;
	Dwarf *dwarf, *alt;
	struct buf units;	/* of struct range, sorted. .debug_aranges would not do, as clang writes none */
	struct map64 functions; /* from a unit's offset to a struct buf like `units`, once that has been searched */
	size_t range_count;
};

struct range_list {
	struct dwarf_source *source;
	struct buf *ranges;
};

static int add_ranges(Dwarf_Die *die, void *context)
{
	const struct range_list *list = context;
	Dwarf_Addr base, start, end;

	for (ptrdiff_t at = 0;
	     list->source->range_count < MAX_RANGES && (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;) {
		list->source->range_count++;
		/* Code that the linker has dropped is left at 0 or 1. */
		if (start > 1 && start < end)
			buf_append(list->ranges, &(struct range){ start, end, *die }, sizeof(struct range));
	}
	return DWARF_CB_OK;
}

static int compare_ranges(const void *left, const void *right)
{
	const struct range *a = left, *b = right;

	return compare_numbers(a->start, b->start);
}

static void sort_ranges(struct buf *ranges)
{
	if (ranges->size)
		qsort(ranges->data, ranges->size / sizeof(struct range), sizeof(struct range), compare_ranges);
}

static bool find_range(const struct buf *ranges, uint64_t address, Dwarf_Die *out)
{
	const struct range *list = (const void *)ranges->data;
	size_t low = 0;

	for (size_t high = ranges->size / sizeof(*list); low < high;) {
		const size_t middle = (low + high) / 2;

		if (list[middle].start <= address)
			low = middle + 1;
		else
			high = middle;
	}
	for (size_t back = 1; back <= low && back <= OVERLAPS_SEARCHED; back++) {
		if (address < list[low - back].end) {
			*out = list[low - back].die;
			return true;
		}
	}
	return false;
}

/* libdw reads the sections now, so the descriptor is not needed again. */
static Dwarf *begin(struct elf_file *file)
{
	Dwarf *dwarf = dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);

	elf_cntl(file->elf, ELF_C_FDDONE);
	file_close(&file->fd);
	return dwarf;
}

/* libdw would open an alt file that it has not been given, and trust whatever is at its path. */
static bool lacks_alt(Dwarf *dwarf, const Dwarf *alt)
{
	const void *id;
	const char *name;

	return !alt && dwelf_dwarf_gnu_debugaltlink(dwarf, &name, &id) > 0;
}

static int load(struct dwarf_source *source)
{
	struct range_list list = { source, &source->units };
	Dwarf_Die die;

	source->dwarf = begin(&source->file);
	source->alt = source->alt_file.elf ? begin(&source->alt_file) : NULL;
	if (!source->dwarf || lacks_alt(source->dwarf, source->alt) || (source->alt && lacks_alt(source->alt, NULL)))
		return -ENOEXEC;
	if (source->alt)
		dwarf_setalt(source->dwarf, source->alt);
	/* Without a place for a split unit's entry, libdw does not open the .dwo files that the DWARF names. */
	for (Dwarf_CU *unit = NULL; dwarf_get_units(source->dwarf, unit, &unit, NULL, NULL, &die, NULL) == 0;)
		add_ranges(&die, &list);
	sort_ranges(&source->units);
	return source->units.failed ? -ENOMEM : 0;
}

int dwarf_source_create(struct dwarf_source **out, struct elf_file *file, struct elf_file *alt)
{
	struct dwarf_source *source = calloc(1, sizeof(*source));

	if (!source) {
		elf_file_close(file);
		elf_file_close(alt);
		return -ENOMEM;
	}
	source->file = *file;
	source->alt_file = *alt;
	*file = *alt = (struct elf_file){ .fd = -1 };

	const int rc = load(source);
	if (rc < 0)
		dwarf_source_destroy(source);
	else
		*out = source;
	return rc;
}

void dwarf_source_destroy(struct dwarf_source *source)
{
	size_t cursor = 0;

	if (!source)
		return;
	for (const struct map64_slot *slot; (slot = map64_next(&source->functions, &cursor));) {
		if (slot->pointer)
			buf_free(slot->pointer);
		free(slot->pointer);
	}
	map64_free(&source->functions);
	buf_free(&source->units);
	dwarf_end(source->dwarf);
	dwarf_end(source->alt);
	elf_file_close(&source->file);
	elf_file_close(&source->alt_file);
	free(source);
}

/*
 * Functions lie within namespaces, types and other functions. dwarf_getfuncs() would find them too, but it follows the
 * imports of other units, which hold no code and can be nested to take any time.
 */
static void add_functions(Dwarf_Die *unit, struct range_list *list)
{
	Dwarf_Die path[DWARF_MAX_DEPTH];
	size_t depth = dwarf_child(unit, &path[0]) == 0;

	for (const void *last = NULL; depth;) {
		Dwarf_Die *die = &path[depth - 1];

		if (die->addr <= last)
			return;
		last = die->addr;
		if (dwarf_tag(die) == DW_TAG_subprogram)
			add_ranges(die, list);
		if (depth < DWARF_MAX_DEPTH && dwarf_child(die, &path[depth]) == 0) {
			depth++;
			continue;
		}
		while (depth && dwarf_siblingof(&path[depth - 1], &path[depth - 1]) != 0)
			depth--;
	}
}

/* NULL if out of memory. */
static const struct buf *functions_of(struct dwarf_source *source, Dwarf_Die *unit)
{
	struct map64_slot *slot = map64_insert(&source->functions, dwarf_dieoffset(unit));

	if (!slot || slot->pointer)
		return slot ? slot->pointer : NULL;

	struct range_list list = { source, calloc(1, sizeof(struct buf)) };
	if (list.ranges) {
		add_functions(unit, &list);
		sort_ranges(list.ranges);
	}
	return slot->pointer = list.ranges;
}

/* Replaces a scope with its child that holds the address. */
static bool enter_scope(Dwarf_Die *scope, uint64_t address)
{
	Dwarf_Die child;

	for (int rc = dwarf_child(scope, &child); rc == 0; rc = dwarf_siblingof(&child, &child)) {
		if (dwarf_haspc(&child, address) > 0) {
			*scope = child;
			return true;
		}
	}
	return false;
}

static const char *text_of(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(die, name, &attribute));
}

static const char *function_of(Dwarf_Die *die)
{
	static const unsigned int names[] = { DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name };
	const char *name = NULL;

	for (size_t i = 0; !name && i < ARRAY_SIZE(names); i++)
		name = text_of(die, names[i]);
	return name;
}

/* The frame of the caller, still without its name. */
static struct dwarf_frame call_site_of(Dwarf_Die *unit, Dwarf_Die *inlined)
{
	struct dwarf_frame frame = { 0 };
	Dwarf_Attribute attribute;
	Dwarf_Files *files;
	Dwarf_Word number;

	if (dwarf_formudata(dwarf_attr(inlined, DW_AT_call_file, &attribute), &number) == 0 &&
	    dwarf_getsrcfiles(unit, &files, NULL) == 0)
		frame.file = dwarf_filesrc(files, number, NULL, NULL);
	if (dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &attribute), &number) == 0)
		frame.line = (uint32_t)number;
	return frame;
}

static struct dwarf_frame line_at(Dwarf_Die *unit, uint64_t address)
{
	Dwarf_Line *line = dwarf_getsrc_die(unit, address);
	int number;

	if (!line || dwarf_lineno(line, &number) != 0)
		return (struct dwarf_frame){ 0 };
	return (struct dwarf_frame){ .file = dwarf_linesrc(line, NULL, NULL), .line = (uint32_t)number };
}

int dwarf_source_find(struct dwarf_source *source, uint64_t address, struct dwarf_frame frames[static DWARF_MAX_DEPTH])
{
	Dwarf_Die unit, scope, inlined[DWARF_MAX_DEPTH];
	int depth = 0, count = 0;

	if (!find_range(&source->units, address, &unit))
		return 0;

	const struct buf *functions = functions_of(source, &unit);
	if (!functions || functions->failed)
		return -ENOMEM;
	if (find_range(functions, address, &scope)) {
		for (size_t step = 1; step < DWARF_MAX_DEPTH && enter_scope(&scope, address); step++) {
			if (dwarf_tag(&scope) == DW_TAG_inlined_subroutine)
				inlined[depth++] = scope;
		}
	}
	frames[count++] = line_at(&unit, address);
	while (depth--) {
		frames[count - 1].function = function_of(&inlined[depth]);
		frames[count++] = call_site_of(&unit, &inlined[depth]);
	}
	for (int i = 0; i < count; i++)
		frames[i].folder = text_of(&unit, DW_AT_comp_dir);
	return count;
}
