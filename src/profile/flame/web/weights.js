// weights.js - adds up the cells that the user chose, by stack and by slice of time.
/* exported weighStacks, weighSlices, isSum, A, B, OFF_CPU, ON_CPU, SAMPLES, PARTS */
"use strict";

// Each stack has PARTS numbers: two weights and its samples. The weights are those of a diff's sides, or else of waits
// and of all other events.
const A = 0, B = 1, OFF_CPU = 0, ON_CPU = 1, SAMPLES = 2, PARTS = 3;
const IDLE = -2;

/**
 * Whether it is the time on and off the CPU together.
 * @type {(measure: Measure) => boolean}
 */
const isSum = measure => !measure.units[B].name;

/**
 * @typedef {object} Choice
 * @property {Measure} measure
 * @property {Task} task
 * @property {boolean} showsIdle
 * @property {[number, number] | null} window from a slice, up to but without another
 * @property {string} basis what a diff compares: "shares", "totals" or "rates"
 * @property {number[]} sideWidths how much each side of a diff counts in a width
 * @property {boolean} isReversed
 *
 * @typedef {object} Weights
 * @property {Float64Array} own of each stack, without its callees
 * @property {number[]} totals
 * @property {number} idle what was left out
 * @property {number[]} scales make the two weights comparable
 * @property {number[]} factors turn them into parts of the whole width
 */

/**
 * For each thread, which weight it adds to; or NONE or IDLE.
 * @type {(data: Data, choice: Choice) => Int8Array}
 */
function partsOfThreads(data, { measure, task, showsIdle }) {
	const parts = new Int8Array(data.threads.length).fill(NONE);
	const hidesIdle = measure.hasIdle && !showsIdle && task.isAll;

	for (const number of task.threads) {
		const { event, isIdle } = data.threads[number];
		const side = measure.units.findIndex(unit => unit.events.includes(event));

		if (side !== NONE && hidesIdle && isIdle)
			parts[number] = IDLE;
		else if (side !== NONE)
			parts[number] = data.isDiff ? side : data.events[event].isWait ? OFF_CPU : ON_CPU;
	}
	return parts;
}

/** @type {(data: Data, choice: Choice) => Float64Array} */
const cellWeights = ({ cells }, { measure }) => measure.countsSamples ? cells.samples : cells.weight;

/** @type {(data: Data, choice: Choice, totals: number[]) => number[]} */
function scalesOf(data, choice, totals) {
	if (!data.isDiff || choice.basis === "totals")
		return [1, 1];
	return [A, B].map(side => 1 / ((choice.basis === "shares" ? totals[side] : data.sides[side].lengthNs / 1e9) || 1));
}

/** @type {(data: Data, choice: Choice) => Weights} */
function weighStacks(data, choice) {
	const { count, stack, slice, thread, samples } = data.cells, weight = cellWeights(data, choice);
	const [from, to] = choice.window || [0, data.time.slices + 1];
	const parts = partsOfThreads(data, choice);
	const own = new Float64Array(PARTS * data.stacks.count), totals = new Float64Array(PARTS);
	let idle = 0;

	for (let i = 0; i < count; i++) {
		const part = parts[thread[i]];

		if (part === NONE || slice[i] < from || slice[i] >= to)
			continue;
		if (part === IDLE) {
			idle += weight[i];
			continue;
		}
		own[PARTS * stack[i] + part] += weight[i];
		own[PARTS * stack[i] + SAMPLES] += samples[i];
		totals[part] += weight[i];
		totals[SAMPLES] += samples[i];
	}

	const scales = scalesOf(data, choice, [...totals]);
	const widths = scales.map((scale, side) => scale * choice.sideWidths[side]);
	const whole = widths[A] * totals[A] + widths[B] * totals[B];
	return { own, totals: [...totals], idle, scales, factors: widths.map(width => whole ? width / whole : 0) };
}

/**
 * The whole time, whatever the window.
 * @type {(data: Data, choice: Choice, search: Search | null) => { parts: Float64Array[], matched: Float64Array }}
 */
function weighSlices(data, choice, search) {
	const { count, stack, slice, thread } = data.cells, weight = cellWeights(data, choice);
	const partOf = partsOfThreads(data, choice);
	const [matched, ...parts] = [0, 0, 0].map(() => new Float64Array(data.time.slices));

	for (let i = 0; i < count; i++) {
		if (partOf[thread[i]] < 0)
			continue;
		parts[partOf[thread[i]]][slice[i]] += weight[i];
		if (search && search.inStack[stack[i]])
			matched[slice[i]] += weight[i];
	}
	return { parts, matched };
}
