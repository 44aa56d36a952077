/*
 * The recorder reads any binary that a user runs. These are small or sparse, and state far more than they hold.
 */
#include "task/elf_limits.h"

#include "symbol/store/elf_parts.h"
#include "task/binary_id.h"

#include <criterion/criterion.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#define TABLES 64
#define TABLE_BYTES (8 * MIB)
#define TABLE_OFFSET (64 * KIB)
#define SPARE_BYTES (64 * MIB)

static int fd;

static void set_up(void)
{
	fd = memfd_create("binary", MFD_CLOEXEC);
	cr_assert_geq(fd, 0);
}

static void tear_down(void)
{
	close(fd);
}

TestSuite(elf_limits, .init = set_up, .fini = tear_down);

static void put(uint64_t offset, const void *bytes, size_t size)
{
	cr_assert_eq(pwrite(fd, bytes, size, (off_t)offset), (ssize_t)size);
}

static void put_header(uint16_t section_count, uint64_t file_bytes)
{
	const Elf64_Ehdr header = {
		.e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB, EV_CURRENT },
		.e_version = EV_CURRENT,
		.e_shoff = sizeof(header),
		.e_shentsize = sizeof(Elf64_Shdr),
		.e_shnum = section_count,
	};

	put(0, &header, sizeof(header));
	cr_assert_eq(ftruncate(fd, (off_t)file_bytes), 0);
}

static void put_section(size_t number, Elf64_Shdr section)
{
	put(sizeof(Elf64_Ehdr) + number * sizeof(section), &section, sizeof(section));
}

/* They all lie in one place. */
static void put_compressed_tables(uint64_t unpacked_bytes)
{
	const Elf64_Chdr packing = { .ch_type = ELFCOMPRESS_ZLIB, .ch_size = unpacked_bytes, .ch_addralign = 1 };

	put_header(1 + TABLES, TABLE_OFFSET + TABLE_BYTES);
	for (size_t i = 1; i <= TABLES; i++)
		put_section(i, (Elf64_Shdr){ .sh_type = SHT_STRTAB,
					     .sh_flags = SHF_COMPRESSED,
					     .sh_offset = TABLE_OFFSET,
					     .sh_size = TABLE_BYTES });
	put(TABLE_OFFSET, &packing, sizeof(packing));
}

static uint64_t peak_bytes(void)
{
	struct rusage usage;

	cr_assert_eq(getrusage(RUSAGE_SELF, &usage), 0);
	return (uint64_t)usage.ru_maxrss * KIB;
}

/* As the recorder does, to name it and then to store it. */
static void expect_cheap_reading(void)
{
	const uint64_t before = peak_bytes();
	struct binary_id id;

	cr_expect_eq(binary_id_read(fd, &(union mapped_file_id){ 0 }, &id), 0);
	cr_expect(elf_parts_read(fd).is_whole);
	cr_expect_lt(peak_bytes() - before, SPARE_BYTES);
}

Test(elf_limits, millions_of_sections_take_no_memory)
{
	const uint64_t count = 2000000;

	put_header(0, sizeof(Elf64_Ehdr) + count * sizeof(Elf64_Shdr));
	put_section(0, (Elf64_Shdr){ .sh_size = count });
	expect_cheap_reading();
}

Test(elf_limits, compressed_tables_are_not_read_to_learn_their_size)
{
	put_compressed_tables(ELF_MAX_TABLE_BYTES);
	expect_cheap_reading();
}

Test(elf_limits, a_compressed_table_counts_at_its_unpacked_size)
{
	put_compressed_tables(ELF_MAX_TABLE_BYTES);

	Elf *elf = elf_open(fd);
	cr_expect_not_null(elf);
	elf_end(elf);
	put_compressed_tables(ELF_MAX_TABLE_BYTES + 1);
	cr_expect_null(elf_open(fd));
}

Test(elf_limits, large_sections_that_hold_no_symbols_are_allowed)
{
	put_header(1 + TABLES, TABLE_OFFSET);
	for (size_t i = 1; i <= TABLES; i++)
		put_section(i, (Elf64_Shdr){ .sh_type = SHT_PROGBITS, .sh_size = 2 * ELF_MAX_TABLE_BYTES });

	Elf *elf = elf_open(fd);
	cr_expect_not_null(elf);
	elf_end(elf);
}

/* The file has one section: the table of names, which begins with its own. */
static bool accepts_names(size_t name_bytes, uint64_t table_bytes, char last_byte)
{
	static char name[8 * KIB];

	cr_assert_eq(ftruncate(fd, 0), 0);
	put_header(2, TABLE_OFFSET + table_bytes);
	put(offsetof(Elf64_Ehdr, e_shstrndx), &(uint16_t){ 1 }, sizeof(uint16_t));
	put_section(1, (Elf64_Shdr){ .sh_type = SHT_STRTAB, .sh_offset = TABLE_OFFSET, .sh_size = table_bytes });
	put(TABLE_OFFSET, memset(name, 'x', sizeof(name)), name_bytes);
	put(TABLE_OFFSET + table_bytes - 1, &last_byte, 1);

	Elf *elf = elf_open(fd);
	const bool is_accepted = elf;
	elf_end(elf);
	return is_accepted;
}

Test(elf_limits, names_that_would_be_searched_again_for_each_section_are_refused)
{
	cr_expect(accepts_names(4 * KIB - 1, 16 * MIB, 0));
	cr_expect_not(accepts_names(4 * KIB, 16 * MIB, 0));
	cr_expect_not(accepts_names(1, 16 * MIB + 1, 0));
	cr_expect_not(accepts_names(1, MIB, 'x'));
}
