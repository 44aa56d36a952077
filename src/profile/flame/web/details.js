// details.js - what the page says of one box: in its label, in the tooltip and in the status line.
/* exported comparedParts, figureOf, showStatus, showTooltip */
"use strict";

/** @type {(tree: Tree, box: Box) => [number, number]} */
const comparedParts = ({ weights }, { parts }) => [parts[A] * weights.scales[A], parts[B] * weights.scales[B]];

/** @type {(tree: Tree, box: Box) => string} */
function formatChange(tree, box) {
	const [a, b] = comparedParts(tree, box), size = Math.abs(b - a), sign = b < a ? "−" : "+";

	if (tree.basis === "shares")
		return `${sign}${(100 * size).toFixed(2)} points`;
	return sign + formatWeight(size, tree.measure.units[B]) + (tree.basis === "rates" ? "/s" : "");
}

/** @type {(tree: Tree, box: Box) => string} */
const figureOf = (tree, box) => tree.data.isDiff ? formatChange(tree, box) : `${(100 * box.width).toFixed(1)}%`;

/**
 * Each is a heading and a value.
 * @type {(tree: Tree, box: Box) => string[][]}
 */
function factsOf(tree, box) {
	const { measure, weights: { totals, own } } = tree, { parts } = box;
	/** @type {(weight: number, whole: number, unit?: Unit) => string} */
	const amount = (weight, whole, unit = measure.units[B]) =>
		`${formatShare(weight, whole)}, ${formatWeight(weight, unit)}`;

	if (tree.data.isDiff) {
		const [a, b] = comparedParts(tree, box);
		const ratio = !a ? "new" : !b ? "gone" : `×${(b / a).toFixed(2)}`;

		return [["A", amount(parts[A], totals[A], measure.units[A])], ["B", amount(parts[B], totals[B])],
			["change", `${formatChange(tree, box)}, ${ratio}`]];
	}

	const whole = totals[OFF_CPU] + totals[ON_CPU];
	const facts = [["total", amount(parts[OFF_CPU] + parts[ON_CPU], whole)]];
	if (box.stack !== NONE)
		facts.push(["self", amount(own[PARTS * box.stack + OFF_CPU] + own[PARTS * box.stack + ON_CPU], whole)]);
	if (isSum(measure))
		facts.push(["on the CPU", amount(parts[ON_CPU], whole)], ["off the CPU", amount(parts[OFF_CPU], whole)]);
	return [...facts, ["samples", parts[SAMPLES].toLocaleString("en")]];
}

/** @type {(tree: Tree, box: Box) => string} */
function originOf(tree, box) {
	const { kind, isInlined, dso } = tree.frameOf(box);

	if (kind === "cut")
		return "cut stack: its outer frames could not be found";
	return box.parent ? [KINDS[kind].label, isInlined ? "inlined" : "", dso].filter(Boolean).join(", ") : "";
}

/** @type {(tree: Tree, box: Box) => void} */
function showStatus(tree, box) {
	const facts = [...factsOf(tree, box).map(fact => fact.join(" ")), originOf(tree, box)].filter(Boolean);

	byId("status").replaceChildren(element("span", "name", tree.frameOf(box).name), ` · ${facts.join(" · ")}`);
}

/** @type {(tree: Tree, box: Box, x: number, y: number) => void} */
function showTooltip(tree, box, x, y) {
	const tooltip = byId("tooltip"), gap = 14;
	const facts = factsOf(tree, box).flatMap(([name, value]) => [element("dt", "", name), element("dd", "", value)]);

	tooltip.replaceChildren(element("p", "name", tree.frameOf(box).name), element("p", "muted", originOf(tree, box)),
		element("dl", "", ...facts));
	tooltip.hidden = false;

	const { offsetWidth, offsetHeight } = tooltip;
	const left = clamp(x + gap, 0, innerWidth - offsetWidth - gap);
	const top = y + gap + offsetHeight > innerHeight ? Math.max(y - gap - offsetHeight, 0) : y + gap;
	tooltip.style.transform = `translate(${Math.round(left)}px, ${Math.round(top)}px)`;
}
