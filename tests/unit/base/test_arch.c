#include "base/arch.h"

#include <criterion/criterion.h>

Test(arch, every_comparison_finds_any_difference_in_any_byte)
{
	uint8_t a[32], b[32];

	for (uint32_t at = 0; at < 32; at++) {
		for (uint32_t flip = 0; flip < 256; flip++) {
			const uint32_t other = (at + 1 + flip % 31) % 32;
			const uint32_t expected = (flip ? 1U << at : 0) | 1U << other;

			memset(a, (int)(flip * 7), sizeof(a));
			memcpy(b, a, sizeof(a));
			b[at] ^= (uint8_t)flip;
			b[other] ^= 0x80;
			if (differing_bytes(a, b) != expected || differing_bytes_by_words(a, b) != expected ||
			    (arch_has_wide_vectors() && differing_bytes_wide(a, b) != expected))
				cr_assert_fail("byte %u, flipped by %u", at, flip);
		}
	}
}
