// paint.js - how a box looks, and the legend that explains it. A line along its lower edge tells its kind without
// colour, and in a diff an arrow tells which way it changed.
/* exported ROW_HEIGHT, LABEL_FONT, color, forgetColors, changeStep, fillOf, paintBox, paintLabel, showLegend */
"use strict";

const ROW_HEIGHT = 20;
const LABEL_FONT = "12px ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace";
const LABEL_PADDING = 4;
const MIN_FIGURE_COLUMNS = 5;
const CHANGE_STEPS = 4;

/** @type {Record<string, { label: string, shades: number, dashes?: number[] }>} */
const KINDS = {
	user: { label: "user", shades: 4 },
	kernel: { label: "kernel", shades: 2, dashes: [] },
	jit: { label: "JIT", shades: 2, dashes: [2, 2] },
	process: { label: "process", shades: 1 },
	cut: { label: "cut stack", shades: 1, dashes: [8, 2, 2, 2] },
};
const INLINED_DASHES = [7, 4];

/** @type {Map<string, string>} */
const knownColors = new Map();

/**
 * One of colors.css.
 * @type {(name: string) => string}
 */
function color(name) {
	if (!knownColors.has(name))
		knownColors.set(name, getComputedStyle(document.body).getPropertyValue(`--${name}`).trim());
	return knownColors.get(name) || "";
}

function forgetColors() {
	knownColors.clear();
}

/**
 * From -CHANGE_STEPS, gone in B, to CHANGE_STEPS, new in B. picture.c has the same steps.
 * @type {(a: number, b: number) => number}
 */
function changeStep(a, b) {
	const ratio = Math.max(a, b) / Math.min(a, b);

	return Math.sign(b - a) * [1.05, 1.25, 2, Infinity].filter(least => ratio >= least).length;
}

/** @type {(frame: Frame, step: number | null) => string} */
function fillOf(frame, step) {
	if (step === null)
		return color(`${frame.kind}-${frame.isInlined ? "inlined" : frame.shade % KINDS[frame.kind].shades}`);
	return color(step ? `${step > 0 ? "more" : "less"}-${Math.abs(step)}` : "same");
}

/**
 * `waiting` is the part of the width that was spent off the CPU.
 * @type {(context: CanvasRenderingContext2D, frame: Frame, fill: string, waiting: number,
 *     left: number, top: number, width: number, height: number) => void}
 */
function paintBox(context, frame, fill, waiting, left, top, width, height) {
	const dashes = frame.isInlined ? INLINED_DASHES : KINDS[frame.kind].dashes;

	context.fillStyle = fill;
	context.fillRect(left, top, width, height);
	if (waiting) {
		context.fillStyle = color("wait");
		context.fillRect(left + width * (1 - waiting), top, width * waiting, height);
	}
	if (dashes && width > 2) {
		context.strokeStyle = color("edge");
		context.lineWidth = frame.isInlined ? 1 : 2;
		context.setLineDash(dashes);
		context.beginPath();
		context.moveTo(left, top + height - context.lineWidth / 2);
		context.lineTo(left + width, top + height - context.lineWidth / 2);
		context.stroke();
		context.setLineDash([]);
	}
}

let knownColumnWidth = 0;

/** @type {(context: CanvasRenderingContext2D) => number} */
const columnWidth = context => knownColumnWidth || (knownColumnWidth = context.measureText("0").width);

/**
 * Where there is room it keeps the end too, as many names start alike.
 * @type {(text: string, columns: number) => string}
 */
function shorten(text, columns) {
	const tail = columns >= 12 ? Math.floor(columns / 2) : 0;

	if (text.length <= columns)
		return text;
	return `${text.slice(0, columns - tail - 1)}…${text.slice(text.length - tail)}`.replace(/\p{Surrogate}/gu, "");
}

/**
 * The context has LABEL_FONT. The figure goes to the right, if there is room for it.
 * @type {(context: CanvasRenderingContext2D, frame: Frame, prefix: string, getFigure: () => string,
 *     left: number, top: number, width: number) => void}
 */
function paintLabel(context, frame, prefix, getFigure, left, top, width) {
	const room = width - 1.5 * LABEL_PADDING, columns = Math.floor(room / columnWidth(context));

	if (columns < 3)
		return;

	const shown = shorten(prefix + (prefix.length + frame.name.length > columns ? frame.short : frame.name), columns);
	const figure = shown.length + MIN_FIGURE_COLUMNS < columns ? getFigure() : "";
	if (frame.isInlined)
		context.font = `italic ${LABEL_FONT}`;
	context.fillStyle = color("label");
	context.fillText(shown, left + LABEL_PADDING, top + 13, room);
	if (figure && context.measureText(`${shown}  ${figure}`).width < room) {
		context.globalAlpha *= 0.75;
		context.fillText(figure, left + room - context.measureText(figure).width, top + 13);
		context.globalAlpha /= 0.75;
	}
	if (frame.isInlined)
		context.font = LABEL_FONT;
}

/** @type {(label: string, frame: Frame, fills: string[]) => HTMLElement} */
function legendKey(label, frame, fills) {
	const canvas = document.createElement("canvas"), each = fills.length > 1 ? 12 : 20, height = 13;
	const context = fitCanvas(canvas, each * fills.length, height);

	canvas.style.height = `${height}px`;
	fills.forEach((fill, i) => paintBox(context, frame, fill, 0, i * each, 0, each, height));
	return element("li", "", canvas, label);
}

/**
 * Only what the recording has.
 * @type {(data: Data, showsWaits: boolean) => void}
 */
function showLegend(data, showsWaits) {
	const plain = { name: "", short: "", dso: "", kind: "user", isInlined: false, shade: 0 };
	const inlined = { ...plain, isInlined: true };
	const step = data.isDiff ? 0 : null, kinds = new Set(data.frames.map(frame => frame.kind));
	/** @type {[string, number[]][]} */
	const changes = [["gone", [-CHANGE_STEPS]], ["▼ shrank", [-3, -2, -1]], ["same", [0]], ["▲ grew", [1, 2, 3]],
		["new", [CHANGE_STEPS]]];
	const keys = data.isDiff ?
		changes.map(([label, steps]) => legendKey(label, plain, steps.map(each => fillOf(plain, each)))) : [];

	for (const [kind, { label, dashes }] of Object.entries(KINDS)) {
		if (kinds.has(kind) && (dashes || !data.isDiff))
			keys.push(legendKey(label, { ...plain, kind }, [fillOf({ ...plain, kind }, step)]));
	}
	if (data.frames.some(frame => frame.isInlined))
		keys.push(legendKey("inlined", inlined, [fillOf(inlined, step)]));
	if (showsWaits)
		keys.push(legendKey("part off the CPU", plain, [color("wait")]));
	byId("legend").replaceChildren(...keys);
}
