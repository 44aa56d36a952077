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
	buf_free(&search->running_kallsyms);
}

bool image_load(struct image *image, struct image_search *search)
{
	if (image->kind == IMAGE_FILE)
		image->problem = image_load_file(image, search);
	else if (image->kind == IMAGE_VDSO)
		image->problem = image_load_vdso(image, search);
	else if (image->kind == IMAGE_JIT)
		image->problem = image_load_jit(image);
	else if (image->kind != IMAGE_BARE)
		image->problem = image_load_kernel(image, search);
	image->loaded = true;
	return symbol_table_sort(&image->symbols) && !image->segments.failed;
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
