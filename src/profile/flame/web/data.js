// data.js - reads what page.c wrote, in the same order: a run of numbers, some of which stand for texts.
/* exported readData, NONE */
"use strict";

const NONE = -1;

/**
 * @typedef {{ name: string, short: string, dso: string, kind: string, isInlined: boolean, shade: number }} Frame
 * @typedef {{ event: number, pid: number, tid: number, isIdle: boolean, process: string, command: string }} Thread
 * @typedef {{ fixedWeight: number, isWait: boolean }} SampledEvent
 * @typedef {{ events: number[], name: string, countsNs: boolean }} Unit
 *     The sum of the time on and off the CPU has no name.
 * @typedef {{ units: Unit[], basis: string, isWait: boolean, countsSamples: boolean, hasIdle: boolean }} Measure
 *     It has a unit for each side. Without a diff, only B's has events.
 * @typedef {{ name: string, dates: string, lengthNs: number }} Side
 * @typedef {ReturnType<typeof readData>} Data
 */

class Reader {
	constructor() {
		this.digits = byId("numbers").textContent || "";
		this.texts = (byId("texts").textContent || "").split("\n");
		this.at = 0;
	}

	/** @returns {number} */
	number() {
		for (let value = 0, unit = 1; ; unit *= 32) {
			const digit = this.digits.charCodeAt(this.at++) - 63;

			value += (digit & 31) * unit;
			if (!(digit & 32))
				return value;
		}
	}

	/** @returns {number} a difference, which may be negative */
	step() {
		const value = this.number();

		return value % 2 ? -(value + 1) / 2 : value / 2;
	}

	/** @returns {boolean} */
	flag() {
		return this.number() !== 0;
	}

	/** @returns {string} */
	text() {
		return this.texts[this.number()];
	}

	/**
	 * @template T
	 * @param {() => T} readItem
	 * @returns {T[]}
	 */
	list(readItem) {
		return Array.from({ length: this.number() }, readItem);
	}
}

/**
 * A stack's caller has a lower number, or is NONE.
 * @param {Reader} reader
 */
function readStacks(reader) {
	const count = reader.number();
	const stacks = { count, caller: new Int32Array(count), frame: new Int32Array(count) };

	for (let i = 0; i < count; i++) {
		stacks.caller[i] = i - reader.number();
		stacks.frame[i] = reader.number();
	}
	return stacks;
}

/**
 * A cell is what one stack had in one thread and slice of time.
 * @param {Reader} reader
 * @param {number[]} fixedWeights for each thread
 */
function readCells(reader, fixedWeights) {
	const count = reader.number();
	const cells = {
		count,
		stack: new Int32Array(count),
		slice: new Int32Array(count),
		thread: new Int32Array(count),
		samples: new Float64Array(count),
		weight: new Float64Array(count),
	};

	for (let i = 0, stack = 0, slice = 0; i < count; i++) {
		cells.stack[i] = stack += reader.step();
		cells.slice[i] = slice += reader.step();
		cells.thread[i] = reader.number();
		cells.samples[i] = reader.number();

		const fixedWeight = fixedWeights[cells.thread[i]];
		cells.weight[i] = fixedWeight ? fixedWeight * cells.samples[i] : reader.number();
	}
	return cells;
}

function readData() {
	const reader = new Reader();
	const number = () => reader.number(), flag = () => reader.flag(), text = () => reader.text();
	const unit = () => ({ events: [number() - 1, number() - 1], name: text(), countsNs: flag() });
	/** @type {Side[]} */
	const sides = reader.list(() => ({ name: text(), dates: text(), lengthNs: number() }));
	const heading = { losses: text(), advice: text(), isReversed: flag(), hasDates: flag() };
	const time = { startSeconds: number(), startNs: number(), sliceNs: number(), slices: number() };
	/** @type {SampledEvent[]} */
	const events = reader.list(() => ({ fixedWeight: number(), isWait: flag() }));
	const firstMeasure = number();
	/** @type {Measure[]} */
	const measures = reader.list(() => (
		{ units: [unit(), unit()], basis: text(), isWait: flag(), countsSamples: flag(), hasIdle: flag() }));
	/** @type {Thread[]} */
	const threads = reader.list(() => ({
		event: number(), pid: number() | 0, tid: number() | 0, isIdle: flag(), process: text(), command: text(),
	}));
	/** @type {Frame[]} */
	const frames = reader.list(() => (
		{ name: text(), short: text(), dso: text(), kind: text(), isInlined: flag(), shade: number() }));
	const stacks = readStacks(reader);
	const cells = readCells(reader, threads.map(thread => events[thread.event].fixedWeight));
	/** @type {number[]} */
	const lossSlices = [];

	for (let slice; (slice = number());)
		lossSlices.push(slice - 1);
	return {
		...heading, isDiff: sides.length > 0, sides, time, events, firstMeasure, measures, threads, frames, stacks,
		cells, lossSlices,
	};
}
