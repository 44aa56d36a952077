#include "common/json.h"

#include <criterion/criterion.h>

Test(json, values_of_each_type)
{
	struct buf text = { 0 };
	struct json json = json_begin(&text, JSON_ONE_LINE);

	json_u64(&json, "u", UINT64_MAX);
	json_i64(&json, "i", -1);
	json_double(&json, "d", 0.125, 4);
	json_bool(&json, "b", false);
	json_text(&json, "t", "a\"b");
	json_text(&json, "n", NULL);
	json_end(&json);
	cr_expect_str_eq(buf_text(&text), "{\"u\": 18446744073709551615, \"i\": -1, \"d\": 0.1250, \"b\": false, "
					  "\"t\": \"a\\\"b\", \"n\": null}");
	buf_free(&text);
}

Test(json, each_level_has_its_own_commas_and_spacing)
{
	struct buf text = { 0 };
	struct json json = json_begin(&text, (struct json_spacing){ "\n ", ",\n ", "\n" });
	struct json list = json_begin_array(&json, "list", JSON_ONE_LINE);
	struct json empty = json_begin_object(&list, NULL, JSON_ONE_LINE);

	json_end(&empty);
	json_u64(&list, NULL, 1);
	json_end(&list);
	json_null(&json, "last");
	json_end(&json);
	cr_expect_str_eq(buf_text(&text), "{\n \"list\": [{}, 1],\n \"last\": null\n}");
	buf_free(&text);
}
