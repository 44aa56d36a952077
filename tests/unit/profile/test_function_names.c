#include "profile/function_names.h"

#include <criterion/criterion.h>
#include <errno.h>

static const char *const symbols[] = {
	"parse.isra.0",
	"parse.cold",
	"read@GLIBC_2.2.5",
	"read@plt",
	"db::Table<int, std::less<int> >::insert",
	"db::Table<char, std::less<char> >::insert",
	"db::Key::operator<",
	"db::Key::operator()",
	"db::Key::name[abi:cxx11]",
	"operator new",
	"(anonymous namespace)::helper",
	"<app::Point as core::fmt::Debug>::fmt",
	"net/http.(*conn).serve",
	"JS:*fib /app/main.js:1:13",
	"a::run",
	"b::run",
};

static struct profile profile;
static struct error err;

static void free_profile(void)
{
	profile_clear(&profile);
}

/* A bit for each of the symbols. */
static uint32_t found_by(const char *typed)
{
	struct function function;
	uint32_t found = 0;

	for (size_t i = 0; i < ARRAY_SIZE(symbols); i++)
		profile_add_frame(&profile, &(struct profile_frame){ .symbol = symbols[i] });
	profile_add_frame(&profile, &(struct profile_frame){ 0 });

	const int rc = function_find(&function, &profile, typed, &err);
	cr_expect(rc == 0 || rc == -ENOENT);
	for (uint32_t i = 0; rc == 0 && i < profile.frames.count; i++)
		found |= (uint32_t)function.has_frame[i] << i;
	function_free(&function);
	return found;
}

Test(function_names, each_symbol_finds_only_itself_also_as_a_report_prints_it, .fini = free_profile)
{
	for (size_t i = 0; i < ARRAY_SIZE(symbols); i++) {
		struct buf line = { 0 };

		cr_expect_eq(found_by(symbols[i]), 1U << i, "%s", symbols[i]);
		buf_printf(&line, " [.] %s (inlined)\r\n", symbols[i]);
		cr_expect_eq(found_by(buf_text(&line)), 1U << i, "%s", symbols[i]);
		buf_free(&line);
	}
}

Test(function_names, as_people_type_them, .fini = free_profile)
{
	static const struct {
		const char *typed;
		uint32_t found;
	} cases[] = {
		{ "parse", 3 },
		{ "'Parse()'", 3 },
		{ "parse+0x1f", 3 },
		{ "read_[k]", 1 << 2 },
		{ "db::Table<int,std::less<int>>::insert(int const&)", 1 << 4 },
		{ "Table::insert", 3 << 4 },
		{ "::db::Table::insert", 3 << 4 },
		{ "bool db::Key::operator<(Key const&) const", 1 << 6 },
		{ "Key::operator()(int)", 1 << 7 },
		{ "_ZN2db3KeyclEi", 1 << 7 },
		{ "std::string *Key::name()", 1 << 8 },
		{ "operator new(unsigned long)", 1 << 9 },
		{ "helper", 1 << 10 },
		{ "fmt", 1 << 11 },
		{ "(*conn).serve", 1 << 12 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		cr_expect_eq(found_by(cases[i].typed), cases[i].found, "%s", cases[i].typed);
}

Test(function_names, a_refusal_names_what_was_meant, .fini = free_profile)
{
	cr_expect(!found_by("run") && strstr(err.text, "one of a::run, b::run"), "%s", err.text);
	cr_expect(!found_by("inesrt") && strstr(err.text, "::insert"), "%s", err.text);
	cr_expect(!found_by("fib") && strstr(err.text, "JS:*fib"), "%s", err.text);
	cr_expect(!found_by("db::Table<long>::insert") && !found_by(" ") && !found_by(")") && !found_by("()"));
}
