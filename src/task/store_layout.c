#include "task/store_layout.h"

#include <inttypes.h>

const char *store_key_text(const struct build_id *key, char text[static STORE_KEY_BYTES])
{
	static const char digits[] = "0123456789abcdef";

	memset(text, 0, STORE_KEY_BYTES);
	for (size_t i = 0; i < key->size; i++) {
		text[2 * i] = digits[key->bytes[i] >> 4];
		text[2 * i + 1] = digits[key->bytes[i] & 15];
	}
	return text;
}

void store_binary_path(struct buf *out, const char *dir, const struct build_id *key, const char *item)
{
	char text[STORE_KEY_BYTES];

	store_key_text(key, text);
	buf_printf(out, "%s/" STORE_LINKS "/%.2s/%s", dir, text, text + 2);
	if (item)
		buf_printf(out, "/%s", item);
}

void store_jit_path(struct buf *out, const char *dir, uint64_t run_id, const char *item)
{
	buf_printf(out, "%s/" STORE_JIT "/%016" PRIx64, dir, run_id);
	if (item)
		buf_printf(out, "/%s", item);
}
