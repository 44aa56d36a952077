// check-styles.js FILE...: fails if a style sheet has bad syntax, an unknown property or a value that does not fit it.
"use strict";

const fs = require("fs");
const css = require("css-tree");

for (const path of process.argv.slice(2)) {
	/** @type {(line: number, message: string) => void} */
	const complain = (line, message) => {
		console.error(`${path}:${line}: ${message}`);
		process.exitCode = 1;
	};
	const sheet = css.parse(fs.readFileSync(path, "utf8"), {
		positions: true,
		onParseError: error => complain(error.line, error.message),
	});

	for (const declaration of css.findAll(sheet, node => node.type === "Declaration")) {
		const isKnowable = !declaration.property.startsWith("--") && !css.generate(declaration).includes("var(");
		const error = isKnowable ? css.lexer.matchDeclaration(declaration).error :
			!declaration.property.startsWith("--") && css.lexer.checkPropertyName(declaration.property);

		if (error)
			complain(declaration.loc.start.line, error.message);
	}
}
