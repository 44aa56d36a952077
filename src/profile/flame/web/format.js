// format.js - numbers and times as people read them. Dates are in the browser's time zone.
/* exported formatCount, formatShare, formatDuration, formatWeight, formatTime, formatSpan */
"use strict";

/** @type {(count: number, noun: string) => string} */
const formatCount = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** @type {(part: number, whole: number) => string} */
function formatShare(part, whole) {
	const percent = whole ? 100 * part / whole : 0;

	return percent > 0 && percent < 0.005 ? "<0.01%" : `${percent.toFixed(2)}%`;
}

/** @type {(ns: number) => string} */
function formatDuration(ns) {
	/** @type {[number, number, string][]} from how much on, the size, the name */
	const units = [[7200e9, 3600e9, "h"], [600e9, 60e9, "min"], [1e9, 1e9, "s"], [1e6, 1e6, "ms"], [1e3, 1e3, "µs"]];
	const [, size, name] = units.find(unit => ns >= unit[0]) || [0, 1, ns ? "ns" : "s"];

	return `${Number((ns / size).toPrecision(4))} ${name}`;
}

/** @type {(weight: number, unit: Unit) => string} */
const formatWeight = (weight, unit) =>
	unit.countsNs ? formatDuration(weight) : weight.toLocaleString("en", { maximumFractionDigits: 2 });

/**
 * Such as "2026-03-01 10:12:05".
 * @type {(ms: number) => string}
 */
const formatDate = ms =>
	new Date(ms - new Date(ms).getTimezoneOffset() * 60000).toISOString().slice(0, 19).replace("T", " ");

/**
 * Such as "UTC+01:00".
 * @type {(ms: number) => string}
 */
function formatZone(ms) {
	const minutes = -new Date(ms).getTimezoneOffset();
	const clock = new Date(Math.abs(minutes) * 60000).toISOString().slice(11, 16);

	return minutes ? `UTC${minutes < 0 ? "-" : "+"}${clock}` : "UTC";
}

/**
 * A time that lies `ns` after the timeline's start: a date, or the recording's own seconds.
 * @type {(data: Data, ns: number, decimals: number) => string}
 */
function formatTime(data, ns, decimals) {
	const sum = Math.round(data.time.startNs + ns), seconds = data.time.startSeconds + Math.floor(sum / 1e9);
	const fraction = decimals ? "." + String(sum % 1e9).padStart(9, "0").slice(0, decimals) : "";

	return (data.hasDates ? formatDate(seconds * 1000) : seconds) + fraction;
}

/** @type {(data: Data, from: number, to: number) => string} */
function formatSpan(data, from, to) {
	const { sliceNs, startSeconds, startNs } = data.time;
	const decimals = sliceNs < 1e6 ? 6 : 3;
	const start = formatTime(data, from * sliceNs, decimals), end = formatTime(data, to * sliceNs, decimals);
	const length = formatDuration((to - from) * sliceNs);

	if (!data.hasDates)
		return `${start} s to ${end} s (${length})`;

	const zones = [from, to].map(slice => formatZone(startSeconds * 1000 + (startNs + slice * sliceNs) / 1e6));
	return `${start}${zones[0] === zones[1] ? "" : ` ${zones[0]}`} to ` +
		`${end.slice(0, 10) === start.slice(0, 10) ? end.slice(11) : end} ${zones[1]} (${length})`;
}
