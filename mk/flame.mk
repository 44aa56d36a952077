# The flame graph's page and styles: they are embedded in the program, and have linters of their own.

WEB := src/profile/flame/web
WEB_OBJECTS := $(OUT)/obj/src/profile/flame/page.o $(OUT)/obj/src/profile/flame/picture.o

# The compiler lists no file that the assembler includes, and link-time optimisation would read them much later.
$(WEB_OBJECTS): $(wildcard $(WEB)/*)
$(WEB_OBJECTS): private EXTRA_CFLAGS += -fno-lto

LINT_TARGETS += lint-scripts lint-types lint-styles

# Where Debian keeps Node's modules, for a node that is not Debian's.
WITH_NODE_MODULES := NODE_PATH=/usr/share/nodejs:/usr/lib/nodejs

lint-scripts:
	@$(WITH_NODE_MODULES) eslint --format unix --max-warnings 0 $(WEB)/*.js

lint-types:
	@$(WITH_NODE_MODULES) tsc --allowJs --checkJs --strict --noEmit --noImplicitReturns --target es2020 \
		--lib es2020,dom,dom.iterable --typeRoots $(WEB) --skipLibCheck $(WEB)/*.js

lint-styles:
	@$(WITH_NODE_MODULES) node scripts/check-styles.js $(WEB)/*.css

.PHONY: lint-scripts lint-types lint-styles
