// dom.js - small helpers for elements. Recorded names reach the page only as text, never as markup.
/* exported byId, canvasById, inputById, element, fillSelect, fillChoice, fitCanvas, clamp, isPlainKey */
"use strict";

/** @type {(id: string) => HTMLElement} */
const byId = id => /** @type {HTMLElement} */ (document.getElementById(id));

/** @type {(id: string) => HTMLCanvasElement} */
const canvasById = id => /** @type {HTMLCanvasElement} */ (byId(id));

/** @type {(id: string) => HTMLInputElement} */
const inputById = id => /** @type {HTMLInputElement} */ (byId(id));

/** @type {(value: number, low: number, high: number) => number} */
const clamp = (value, low, high) => Math.max(low, Math.min(value, high));

/** @type {(event: KeyboardEvent) => boolean} */
const isPlainKey = event => !event.ctrlKey && !event.metaKey && !event.altKey;

/** @type {(tag: string, className: string, ...content: (string | Node)[]) => HTMLElement} */
function element(tag, className, ...content) {
	const made = document.createElement(tag);

	made.className = className;
	made.append(...content);
	return made;
}

/** @typedef {(id: string, labels: string[], first: number, onPick: (index: number) => void) => void} Filler */

/** @type {Filler} */
function fillSelect(id, labels, first, onPick) {
	const select = /** @type {HTMLSelectElement} */ (byId(id));

	for (const label of labels)
		select.add(new Option(label));
	select.selectedIndex = first;
	select.hidden = false;
	select.addEventListener("change", () => onPick(select.selectedIndex));
}

/**
 * A row of radio buttons.
 * @type {Filler}
 */
function fillChoice(id, labels, first, onPick) {
	labels.forEach((label, index) => {
		const input = Object.assign(document.createElement("input"), { type: "radio", name: id });

		input.checked = index === first;
		input.addEventListener("change", () => onPick(index));
		byId(id).append(element("label", "", input, element("span", "", label)));
	});
	byId(id).hidden = false;
}

/**
 * Clears the canvas, and gives it a pixel for each of the screen's. The context counts in CSS pixels.
 * @type {(canvas: HTMLCanvasElement, width: number, height: number) => CanvasRenderingContext2D}
 */
function fitCanvas(canvas, width, height) {
	const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
	const across = Math.round(width * devicePixelRatio), down = Math.round(height * devicePixelRatio);

	if (canvas.width !== across || canvas.height !== down)
		Object.assign(canvas, { width: across, height: down });
	context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
	context.clearRect(0, 0, width + 1, height + 1);
	return context;
}
