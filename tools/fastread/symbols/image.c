#include "fastread/symbols/image.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>

void image_free(struct image *image)
{
	symbol_table_free(&image->symbols);
	buf_free(&image->segments);
}

void image_search_free(struct image_search *search)
{
	kallsyms_free(&search->named);
	kallsyms_free(&search->running);
}

const char *image_refuse(struct image *image, const char *problem)
{
	image->is_refused = true;
	return problem;
}

bool image_load(struct image *image, struct image_search *search)
{
	if (image->kind == IMAGE_BARE || image->is_refused) {
		image->loaded = true;
		return true;
	}
	search->symbol_bytes -= symbol_table_bytes(&image->symbols);
	if (search->symbol_bytes >= IMAGE_MAX_TOTAL_BYTES)
		image->problem = image_refuse(image, "the symbols of other images have reached the limit of 4 GiB");
	else if (image->kind == IMAGE_FILE)
		image->problem = image_load_file(image, search);
	else if (image->kind == IMAGE_VDSO)
		image->problem = image_load_vdso(image, search);
	else if (image->kind == IMAGE_JIT)
		image->problem = image_load_jit(image);
	else
		image->problem = image_load_kernel(image, search);
	image->loaded = true;
	if (image->symbols.is_too_large) {
		image->problem = image_refuse(image, "its symbols take more than the limit of 1 GiB");
		search->symbol_bytes += symbol_table_bytes(&image->symbols); /* or any number could be tried */
	}
	if (image->is_refused)
		symbol_table_free(&image->symbols);

	const bool is_sorted = symbol_table_sort(&image->symbols);
	search->symbol_bytes += symbol_table_bytes(&image->symbols);
	return is_sorted && !image->segments.failed;
}

int image_open_regular(const struct buf *path)
{
	struct stat status;

	if (path->failed)
		return -ENOMEM;
	if (stat(buf_text(path), &status) < 0)
		return -errno;
	if (!S_ISREG(status.st_mode))
		return -ENOENT;

	const int fd = open(buf_text(path), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	return fd < 0 ? -errno : fd;
}

void image_append_id_path(const struct build_id *id, struct buf *out)
{
	buf_printf(out, "/.build-id");
	for (size_t i = 0; i < id->size; i++)
		buf_printf(out, "%s%02x", i < 2 ? "/" : "", id->bytes[i]);
}

bool image_cache_path(const struct image *image, const char *file, struct buf *out)
{
	const char *home = getenv("HOME");

	if (!home || !image->id.size)
		return false;
	buf_truncate(out, 0);
	buf_printf(out, "%s/.debug", home);
	image_append_id_path(&image->id, out);
	buf_printf(out, "/%s", file);
	return true;
}

bool image_id_matches(const struct build_id *a, const struct build_id *b)
{
	return memcmp(a->bytes, b->bytes, sizeof(a->bytes)) == 0;
}
