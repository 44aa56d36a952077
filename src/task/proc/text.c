#include "task/proc/text.h"

#include <sys/mman.h>

#define STAT_FLAG_EXITING 0x00000004	   /* PF_EXITING */
#define STAT_FLAG_KERNEL_THREAD 0x00200000 /* PF_KTHREAD */

/* Reads from left to right. After a mismatch `ok` stays false, so a parser checks once, at its end. */
struct scanner {
	const char *at;
	bool ok;
};

static uint32_t digit_value(char c)
{
	if (c >= '0' && c <= '9')
		return (uint32_t)(c - '0');
	return c >= 'a' && c <= 'f' ? (uint32_t)(c - 'a' + 10) : UINT32_MAX;
}

static uint64_t take_number(struct scanner *in, uint32_t base)
{
	const char *start = in->at;
	uint64_t value = 0;

	for (uint32_t digit; (digit = digit_value(*in->at)) < base; in->at++)
		if (__builtin_mul_overflow(value, base, &value) || __builtin_add_overflow(value, digit, &value))
			in->ok = false;
	if (in->at == start)
		in->ok = false;
	return value;
}

static uint32_t take_u32(struct scanner *in, uint32_t base)
{
	const uint64_t value = take_number(in, base);

	if (value > UINT32_MAX)
		in->ok = false;
	return (uint32_t)value;
}

static char take_char(struct scanner *in)
{
	if (*in->at)
		return *in->at++;
	in->ok = false;
	return 0;
}

static void expect(struct scanner *in, const char *text)
{
	while (*text)
		if (take_char(in) != *text++)
			in->ok = false;
}

/* Skips fields, each with the space that ends it. */
static void skip_fields(struct scanner *in, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		in->at += strcspn(in->at, " ");
		expect(in, " ");
	}
}

static void copy_text(char *to, size_t capacity, const char *from, size_t length)
{
	length = min_u64(length, capacity - 1);
	memcpy(to, from, length);
	to[length] = 0;
}

char *proc_next_line(char **cursor)
{
	char *line = *cursor;

	if (!line || !*line)
		return NULL;
	*cursor = strchr(line, '\n');
	if (*cursor)
		*(*cursor)++ = 0;
	return line;
}

bool proc_parse_pid(const char *name, uint32_t *out)
{
	struct scanner in = { name, true };

	*out = take_u32(&in, 10);
	return in.ok && !*in.at;
}

bool proc_parse_stat(const char *text, struct proc_stat *out)
{
	/* The name may hold anything, brackets and newlines included. */
	const char *name_start = strchr(text, '(');
	const char *name_end = strrchr(text, ')');

	if (!name_start || !name_end || name_end < name_start)
		return false;
	copy_text(out->name, sizeof(out->name), name_start + 1, (size_t)(name_end - name_start - 1));

	struct scanner in = { name_end, true };
	expect(&in, ") ");
	out->state = take_char(&in);
	out->is_dead = out->state == 'Z' || out->state == 'X';
	expect(&in, " ");
	out->parent_pid = take_u32(&in, 10);
	expect(&in, " ");
	skip_fields(&in, 4);
	const uint64_t flags = take_number(&in, 10);
	out->is_kernel_thread = flags & STAT_FLAG_KERNEL_THREAD;
	out->is_exiting = flags & STAT_FLAG_EXITING;
	expect(&in, " ");
	skip_fields(&in, 10);
	out->thread_count = take_u32(&in, 10);

	struct scanner rest = in;
	skip_fields(&rest, 19);
	out->cpu = take_u32(&rest, 10);
	return in.ok;
}

bool proc_parse_syscall(const char *text, uint64_t *user_ip)
{
	const char *last_field = strrchr(text, ' ');
	struct scanner in = { last_field ? last_field : text, true };

	expect(&in, " 0x");
	*user_ip = take_number(&in, 16);
	return in.ok && (!*in.at || *in.at == '\n');
}

size_t proc_parse_status(const char *text, const char *key, uint32_t *first)
{
	const size_t length = strlen(key);
	size_t count = 0;

	while (strncmp(text, key, length) != 0 || text[length] != ':') {
		text = strchr(text, '\n');
		if (!text)
			return 0;
		text++;
	}
	for (struct scanner in = { text + length + 1, true };; count++) {
		in.at += strspn(in.at, " \t");

		const uint32_t value = take_u32(&in, 10);
		if (!in.ok)
			return count;
		if (count == 0)
			*first = value;
	}
}

/* A newline is the only byte that the kernel escapes here. */
static void unescape_path(char *path)
{
	char *to = strchr(path, '\\');

	if (!to)
		return;
	for (const char *from = to; *from; to++) {
		if (strncmp(from, "\\012", 4) == 0) {
			*to = '\n';
			from += 4;
		} else {
			*to = *from++;
		}
	}
	*to = 0;
}

bool proc_parse_map(char *line, struct proc_map *out)
{
	struct scanner in = { line, true };

	out->start = take_number(&in, 16);
	expect(&in, "-");
	out->end = take_number(&in, 16);
	expect(&in, " ");
	out->protection = take_char(&in) == 'r' ? PROT_READ : 0;
	out->protection |= take_char(&in) == 'w' ? PROT_WRITE : 0;
	out->protection |= take_char(&in) == 'x' ? PROT_EXEC : 0;
	out->flags = take_char(&in) == 's' ? MAP_SHARED : MAP_PRIVATE;
	expect(&in, " ");
	out->file_offset = take_number(&in, 16);
	expect(&in, " ");
	out->major = take_u32(&in, 16);
	expect(&in, ":");
	out->minor = take_u32(&in, 16);
	expect(&in, " ");
	out->inode = take_number(&in, 10);

	char *path = line + (in.at - line) + strspn(in.at, " ");
	unescape_path(path);
	/* Readers look for a JIT's symbols only under this name, which the kernel's records use for named areas too. */
	out->path = !*path || strncmp(path, "[anon:", 6) == 0 ? "//anon" : path;
	return in.ok && out->start < out->end;
}

bool proc_parse_module(const char *line, struct proc_module *out)
{
	const size_t length = strcspn(line, " ");
	struct scanner in = { line + length, length > 0 && length < sizeof(out->name) };

	copy_text(out->name, sizeof(out->name), line, length);
	expect(&in, " ");
	out->size = take_number(&in, 10);
	expect(&in, " ");
	skip_fields(&in, 3);
	expect(&in, "0x");
	out->address = take_number(&in, 16);
	return in.ok;
}

bool proc_parse_symbol(const char *line, uint64_t *address, const char **name)
{
	struct scanner in = { line, true };

	*address = take_number(&in, 16);
	expect(&in, " ");
	skip_fields(&in, 1);
	*name = in.at;
	return in.ok;
}

uint64_t proc_parse_kernel_code_size(const char *text)
{
	const char *line = strstr(text, " : Kernel code\n");

	if (!line)
		return 0;
	while (line > text && line[-1] != '\n')
		line--;

	struct scanner in = { line + strspn(line, " "), true };
	const uint64_t first = take_number(&in, 16);
	expect(&in, "-");
	const uint64_t last = take_number(&in, 16);
	return in.ok && first < last ? last - first + 1 : 0;
}

bool module_name_of(const char *path, char name[MODULE_NAME_BYTES])
{
	const char *start = path + strcspn(path, ":");

	while (start > path && start[-1] != '/' && start[-1] != '[')
		start--;

	const size_t length = strcspn(start, ".]:");
	copy_text(name, MODULE_NAME_BYTES, start, length);
	for (char *dash = name; (dash = strchr(dash, '-'));)
		*dash = '_';
	return length > 0 && length < MODULE_NAME_BYTES;
}
