// timeline.js - bars of the samples over time, on which the mouse or the keyboard selects a window.
/* exported Timeline */
"use strict";

const BARS_HEIGHT = 52;
const BARS_TOP = 5;
const MIN_BAR_PIXELS = 4;
const SAMPLES_PER_BAR = 16; // fewer would show chance, and not load
const FEW_BARS = 40;
const TICK_PIXELS = 110;
const DAY_SECONDS = 86400;

class Timeline {
	/**
	 * @param {Data} data
	 * @param {(window: Choice["window"]) => void} onWindow
	 */
	constructor(data, onWindow) {
		this.canvas = canvasById("timeline");
		this.data = data;
		this.onWindow = onWindow;
		this.samples = data.cells.samples.reduce((sum, count) => sum + count, 0);
		/** @type {ReturnType<typeof weighSlices>} */
		this.weights = { parts: [], matched: new Float64Array() };
		/** @type {Choice["window"]} */
		this.window = null;
		/** @type {number | null} where a drag began */
		this.anchor = null;
		this.measure = data.measures[data.firstMeasure];
		this.width = 0;
		this.barSlices = 1;

		this.canvas.addEventListener("pointerdown", event => this.press(event));
		this.canvas.addEventListener("pointermove", event => this.drag(event));
		this.canvas.addEventListener("lostpointercapture", () => this.anchor = null);
		this.canvas.addEventListener("keydown", event => this.onKey(event));
		byId("clear-window").addEventListener("click", () => {
			this.select(null);
			this.canvas.focus();
		});
		byId("time").hidden = false;
	}

	/** @type {(weights: ReturnType<typeof weighSlices>, measure: Measure) => void} */
	show(weights, measure) {
		this.weights = weights;
		this.measure = measure;
		this.draw();
	}

	/** @type {(window: Choice["window"]) => void} */
	select(window) {
		if (String(window) === String(this.window))
			return;
		this.window = window;
		this.draw();
		this.onWindow(window);
	}

	/** @type {(slice: number) => number} */
	xOf(slice) {
		return Math.round(Math.min(slice / this.data.time.slices, 1) * this.width);
	}

	/**
	 * The first slice of the bar at that place.
	 * @type {(clientX: number) => number}
	 */
	barAt(clientX) {
		const { slices } = this.data.time, part = (clientX - this.canvas.getBoundingClientRect().left) / this.width;

		return Math.floor(clamp(part * slices, 0, slices - 1) / this.barSlices) * this.barSlices;
	}

	/** @type {(event: PointerEvent) => void} */
	press(event) {
		if (event.button)
			return;
		this.anchor = event.clientX;
		this.canvas.setPointerCapture(event.pointerId);
		this.select(null);
	}

	/** @type {(event: PointerEvent) => void} */
	drag(event) {
		if (this.anchor === null || (!this.window && Math.abs(event.clientX - this.anchor) < 3))
			return;

		const ends = [this.barAt(this.anchor), this.barAt(event.clientX)];
		this.select([Math.min(...ends), Math.min(Math.max(...ends) + this.barSlices, this.data.time.slices)]);
	}

	/** @type {(event: KeyboardEvent) => void} */
	onKey(event) {
		const { slices } = this.data.time, bar = this.barSlices;
		/** @type {Record<string, number | undefined>} */
		const steps = {
			ArrowLeft: -bar, ArrowRight: bar, PageUp: -10 * bar, PageDown: 10 * bar, Home: -slices, End: slices,
		};
		const step = steps[event.key], [from, to] = this.window || [0, bar];

		if (event.key === "Escape")
			this.select(null);
		if (!step || !isPlainKey(event))
			return;

		const move = !this.window && event.key === "ArrowRight" ? 0 : step;
		const shift = clamp(move, -from, slices - to);
		event.preventDefault();
		this.select(event.shiftKey ? [from, clamp(to + move, Math.min(from + bar, to), slices)] :
			[from + shift, to + shift]);
	}

	/** @type {(peak: number) => void} */
	showHint(peak) {
		const { measure, data } = this, unit = measure.units[B], perNs = peak / data.time.sliceNs;
		const amount = !unit.countsNs ? `${Math.round(perNs * 1e9).toLocaleString("en")} a second` :
			`${perNs.toFixed(2)} ${measure.isWait || isSum(measure) ? "threads" : "CPUs"}`;

		byId("time-hint").textContent =
			`${data.lossSlices.length ? "▼ records lost · " : ""}tallest bar: ${amount} · drag to select a window`;
	}

	/** @type {(context: CanvasRenderingContext2D) => void} */
	drawBars(context) {
		const { parts, matched } = this.weights, { barSlices } = this;
		const [off, on, found] = [parts[OFF_CPU], parts[ON_CPU], matched].map(weights =>
			Array.from({ length: Math.ceil(weights.length / barSlices) }, (_, bar) => {
				const some = weights.subarray(bar * barSlices, (bar + 1) * barSlices);

				return some.reduce((sum, weight) => sum + weight) / some.length;
			}));
		const both = on.map((weight, bar) => weight + off[bar]), peak = Math.max(...both);

		this.showHint(peak);
		for (const [name, bars] of Object.entries({ "wait": both, "bar": on, "match-bar": found })) {
			context.fillStyle = color(name);
			bars.forEach((weight, bar) => {
				const height = weight && Math.max(weight / peak * (BARS_HEIGHT - BARS_TOP), 1);
				const left = this.xOf(bar * barSlices), right = this.xOf((bar + 1) * barSlices);

				context.fillRect(left, BARS_HEIGHT - height, Math.max(right - left - 1, 1), height);
			});
		}
	}

	/**
	 * At round times of the local clock.
	 * @type {(context: CanvasRenderingContext2D) => void}
	 */
	drawTicks(context) {
		const { data } = this, { startSeconds, startNs, sliceNs, slices } = data.time;
		const leastNs = slices * sliceNs * TICK_PIXELS / this.width;
		const stepsNs = [1e5, 1e6, 1e7, 1e8].flatMap(ns => [ns, 2 * ns, 5 * ns]).concat(
			[1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200].map(s => s * 1e9));
		const stepNs = stepsNs.find(ns => ns >= leastNs) || Math.ceil(leastNs / DAY_SECONDS / 1e9) * DAY_SECONDS * 1e9;
		const zoneSeconds = data.hasDates ? -60 * new Date(startSeconds * 1000).getTimezoneOffset() : 0;
		const pastNs = ((startSeconds + zoneSeconds) % DAY_SECONDS * 1e9 + startNs) % stepNs;
		const decimals = Math.max(9 - Math.floor(Math.log10(stepNs) + 1e-9), 0);

		context.font = `11px ${getComputedStyle(document.body).fontFamily}`;
		context.fillStyle = color("muted");
		for (let ns = (stepNs - pastNs) % stepNs; ns < slices * sliceNs; ns += stepNs) {
			const time = formatTime(data, ns, decimals), x = this.xOf(ns / sliceNs);
			const label = !data.hasDates ? `${time} s` : time.endsWith("00:00:00") ? time.slice(0, 10) : time.slice(11);

			context.fillRect(x, BARS_HEIGHT, 1, 6);
			if (x + 4 + context.measureText(label).width < this.width)
				context.fillText(label, x + 4, BARS_HEIGHT + 13);
		}
	}

	/** @type {(context: CanvasRenderingContext2D) => void} */
	drawLosses(context) {
		context.fillStyle = color("warning");
		for (const slice of this.data.lossSlices) {
			const x = clamp(this.xOf(slice + 0.5), 5, this.width - 5);

			context.fill(new Path2D(`M${x - 5} 0h10l-4.5 8V${BARS_HEIGHT}h-1V8z`));
		}
	}

	draw() {
		const { slices } = this.data.time, [from, to] = this.window || [0, slices];
		const context = fitCanvas(this.canvas, this.width = this.canvas.clientWidth || 1, this.canvas.clientHeight);
		const bars = Math.min(this.width / MIN_BAR_PIXELS, Math.max(this.samples / SAMPLES_PER_BAR, FEW_BARS));

		this.barSlices = Math.min(Math.ceil(slices / bars), slices);
		context.fillStyle = color("panel");
		context.fillRect(0, 0, this.width, BARS_HEIGHT);
		this.drawBars(context);
		this.drawTicks(context);
		if (this.window) {
			const left = this.xOf(from), right = this.xOf(to);

			context.fillStyle = color("ground");
			context.globalAlpha = 0.65;
			context.fillRect(0, 0, left, BARS_HEIGHT);
			context.fillRect(right, 0, this.width - right, BARS_HEIGHT);
			context.globalAlpha = 1;
			context.strokeStyle = color("accent");
			context.lineWidth = 2;
			context.strokeRect(left, 1, right - left, BARS_HEIGHT - 2);
		}
		this.drawLosses(context);
		byId("window").textContent = formatSpan(this.data, from, to);
		byId("clear-window").hidden = !this.window;
	}
}
