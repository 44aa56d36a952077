// main.js - holds what the user chose, and joins the controls to the graph and the timeline.
"use strict";

const MAX_MEASURE_BUTTONS = 3;
/** @type {Record<string, string>} */
const BASES = { totals: "Compare totals", shares: "Compare shares", rates: "Compare per second" };

class Page {
	/** @param {Data} data */
	constructor(data) {
		this.data = data;
		this.tasks = listTasks(data);
		/** @type {Choice} */
		this.choice = {
			measure: data.measures[data.firstMeasure], task: this.tasks[0], showsIdle: false, window: null,
			basis: data.measures[data.firstMeasure].basis, sideWidths: [1, 1], isReversed: data.isReversed,
		};
		this.chosenBasis = "";
		/** @type {Search | null} */
		this.search = null;
		this.graph = new Graph(this.makeTree());
		this.timeline = data.time.slices > 1 ? new Timeline(data, window => this.choose({ window })) : null;

		this.showCaptions();
		this.addChoices();
		if (data.isDiff)
			this.addDiffChoices();
		this.addSearch();
		this.showTree(this.graph.tree);
		this.showContext();
		document.addEventListener("keydown", event => this.onKey(event));
		byId("show-help").addEventListener("click", () => /** @type {HTMLDialogElement} */ (byId("help")).showModal());
		new ResizeObserver(() => this.repaint()).observe(byId("scroller"));
		matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
			forgetColors();
			this.showContext();
			this.repaint();
		});
	}

	/** @returns {Tree} */
	makeTree() {
		return new Tree(this.data, weighStacks(this.data, this.choice), this.choice);
	}

	/** @type {(change: Partial<Choice>) => void} */
	choose(change) {
		Object.assign(this.choice, change);
		if (!("window" in change))
			this.showContext();
		this.showTree(this.makeTree());
	}

	repaint() {
		this.graph.draw();
		if (this.timeline)
			this.timeline.draw();
	}

	showCaptions() {
		const { sides, losses, advice } = this.data;
		const sentence = advice && `${advice[0].toUpperCase()}${advice.slice(1)}.`;

		byId("title").textContent = byId("title").title = document.title;
		byId("warnings").textContent = `${losses} ${sentence}`.trim();
		byId("warnings").hidden = !losses && !advice;
		byId("sides").hidden = !sides.length;
		byId("sides").textContent = sides.map(({ name, dates, lengthNs }, side) =>
			`${"AB"[side]}: ${name} · ${formatDuration(lengthNs)} recorded${dates && ` · ${dates}`}`).join("\n");
	}

	/** What does not change with the window. */
	showContext() {
		const { data, choice } = this;

		byId("idle-label").hidden = !choice.measure.hasIdle || !choice.task.isAll;
		Object.assign(byId("basis"), { value: BASES[choice.basis], disabled: choice.measure.basis === "shares" });
		showLegend(data, isSum(choice.measure) && !data.isDiff);
		if (this.timeline)
			this.timeline.show(weighSlices(data, choice, this.search), choice.measure);
	}

	/** @type {(tree: Tree) => void} */
	showTree(tree) {
		const { measure, weights: { totals, idle } } = tree, { isDiff } = this.data;
		const whole = totals[A] + totals[B];
		const place = isSum(measure) ? "on and off" : measure.isWait ? "off" : "on";
		/** @type {(weight: number, unit: Unit) => string} */
		const amount = (weight, unit) =>
			`${formatWeight(weight, unit)} ${unit.countsNs ? `${place} the CPU` : unit.name}`;

		byId("summary").textContent = (!isDiff ? amount(whole, measure.units[B]) :
			`A ${amount(totals[A], measure.units[A])}, B ${amount(totals[B], measure.units[B])}`) +
			` · ${formatCount(totals[SAMPLES], "sample")}` +
			(idle ? ` · idle left out: ${formatShare(idle, idle + whole)}` : "");
		byId("matched").textContent = "";
		if (this.search) {
			const [a, b] = matchedWeights(this.search, tree.weights);

			byId("matched").textContent = !a && !b ? "no match" :
				isDiff ? `A ${formatShare(a, totals[A])}, B ${formatShare(b, totals[B])}` :
					`${formatShare(a + b, whole)} matched`;
		}
		this.graph.show(tree, this.search);
	}

	addChoices() {
		const { measures, firstMeasure, isReversed } = this.data, { tasks } = this;
		const isTimeOnly = measures.length === 3 && isSum(measures[2]);
		const labels = measures.map(({ units: { [B]: { name } }, isWait }) =>
			isTimeOnly ? (!name ? "Both" : isWait ? "Off CPU" : "On CPU") : name || "On and off CPU");
		/** @type {(index: number) => void} */
		const pickMeasure = index => this.choose({ measure: measures[index], basis: this.basisFor(measures[index]) });

		fillChoice("direction", ["Callers first", "Callees first"], Number(isReversed),
			index => this.choose({ isReversed: index > 0 }));
		if (measures.length > MAX_MEASURE_BUTTONS)
			fillSelect("measure-list", labels, firstMeasure, pickMeasure);
		else if (measures.length > 1)
			fillChoice("measure", labels, firstMeasure, pickMeasure);
		fillSelect("task", tasks.map(task => task.label), 0, index => this.choose({ task: tasks[index] }));
		byId("idle").addEventListener("change", () => this.choose({ showsIdle: inputById("idle").checked }));
	}

	/**
	 * Events that count different things can be compared only by their shares.
	 * @type {(measure: Measure) => string}
	 */
	basisFor(measure) {
		return measure.basis === "shares" ? measure.basis : this.chosenBasis || measure.basis;
	}

	addDiffChoices() {
		const bases = Object.keys(BASES).filter(basis => basis !== "rates" || this.data.sides.every(s => s.lengthNs));
		const widths = [[1, 1], [1, 0], [0, 1]];

		fillSelect("basis", bases.map(basis => BASES[basis]), 0,
			index => this.choose({ basis: this.chosenBasis = bases[index] }));
		fillSelect("widths", ["Widths of A and B", "Widths of A", "Widths of B"], 0,
			index => this.choose({ sideWidths: widths[index] }));
	}

	onQuery() {
		const query = inputById("search").value.trim();
		let isSound = true;

		try {
			this.search = query ? searchFor(this.data, query) : null;
		} catch (error) {
			if (!(error instanceof SyntaxError))
				throw error;
			this.search = null;
			isSound = false;
		}
		this.showContext();
		this.showTree(this.graph.tree);
		if (!isSound)
			byId("matched").textContent = "bad expression";
	}

	addSearch() {
		const input = inputById("search");

		input.addEventListener("input", () => this.onQuery());
		input.addEventListener("keydown", event => {
			if (event.key === "Enter") {
				this.graph.zoomToNextMatch();
			} else if (event.key === "Escape") {
				input.value = "";
				this.onQuery();
				byId("graph").focus();
			}
		});
	}

	/** @type {(event: KeyboardEvent) => void} */
	onKey(event) {
		/** @type {Record<string, (() => void) | undefined>} */
		const actions = {
			"/": () => {
				inputById("search").focus();
				inputById("search").select();
			},
			"?": () => byId("show-help").click(),
			"r": () => byId("direction").getElementsByTagName("input")[Number(!this.choice.isReversed)].click(),
			"g": () => byId("graph").focus(),
			"t": () => byId("timeline").focus(),
		};
		const isFind = (event.ctrlKey || event.metaKey) && event.key === "f"; // the browser's cannot read a canvas
		const isTyping = event.target instanceof Element && event.target.closest("#search, select, dialog");
		const action = isFind ? actions["/"] : isPlainKey(event) && !isTyping && actions[event.key.toLowerCase()];

		if (action) {
			event.preventDefault();
			action();
		}
	}
}

new Page(readData());
byId("graph").focus({ preventScroll: true });
