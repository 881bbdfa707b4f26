// The chart and its controls. dygraphs writes its labels as HTML, so it is given no text from the
// file, and the legend is the page's own.

// dygraphs starts its dashes anew at each point, so that a dense line would be solid.
const dashed = (pattern) => ({ drawingContext: canvas, points, color }) => {
  canvas.save();
  Object.assign(canvas, { strokeStyle: color, lineWidth: 1.5 });
  canvas.setLineDash(pattern);
  canvas.beginPath();
  points.forEach(({ canvasx, canvasy }, index) => {
    // Dashing a line that runs far off the canvas is slow.
    const x = Math.min(canvas.canvas.width, Math.max(0, canvasx));
    canvas.lineTo(x, points[Math.max(0, index - 1)].canvasy);
    canvas.lineTo(x, canvasy);
  });
  canvas.stroke();
  canvas.restore();
};

// A line that swings many times in each pixel fills an area, which would glare in full colour.
function calmLine(plot) {
  const { drawingContext: canvas, points, plotArea } = plot;
  let travel = 0;
  for (let i = 1; i < points.length; i++) travel += Math.abs(points[i].canvasy - points[i - 1].canvasy);
  canvas.globalAlpha = travel > 0.15 * plotArea.w * plotArea.h ? 0.45 : 1;
  Dygraph.Plotters.linePlotter(plot);
  canvas.globalAlpha = 1;
}

class Chart {
  constructor() {
    this.series = makeSeries();
    this.end = Math.max(1, data.chart.end);
    this.loaded = [0, this.end];
    this.readings = this.series.map((series, index) => this.addToLegend(series, index));
    this.graph = new Dygraph(byId("chart"), this.rows(), { ...this.options(), ...this.colours() });
    this.read(null);
    this.addControls();
    matchMedia("(prefers-color-scheme: dark)")
      .addEventListener("change", () => this.graph.updateOptions(this.colours()));
  }

  options() {
    return {
      labels: ["event", ...this.series.map(({ key }) => key)],
      visibility: this.series.map(({ shown }) => shown),
      legend: "never",
      stepPlot: true,
      plotter: [Dygraph.Plotters.fillPlotter, calmLine],
      includeZero: true,
      strokeWidth: 1.75,
      fillAlpha: 0.18,
      xRangePad: 6,
      highlightCircleSize: 2.5,
      series: {
        live: { fillGraph: true, strokeWidth: 1 },
        before: { fillGraph: true, strokeWidth: 1 },
        spilled: { fillGraph: true, strokeWidth: 1.25 },
        recorded: { plotter: dashed([4, 6]) },
        capacity: { plotter: dashed([2, 3]) },
      },
      axes: {
        x: {
          drawGrid: false,
          pixelsPerLabel: 90,
          axisLabelWidth: 80,
          axisLabelFormatter: (x) => (Number.isInteger(x) && x >= 0 ? count(x) : ""),
        },
        y: { labelsKMG2: true, pixelsPerLabel: 36, axisLabelWidth: 62, axisLabelFormatter: roundSize },
      },
      underlayCallback: (canvas, area, graph) => this.drawMarks(canvas, area, graph),
      // dygraphs cannot take new data while it draws.
      drawCallback: () => queueMicrotask(() => this.loadView()),
      highlightCallback: (event, x) => this.read(x),
      unhighlightCallback: () => this.read(null),
    };
  }

  colour(name) {
    return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
  }

  colours() {
    const rule = this.colour("rule");
    return { colors: this.series.map(({ key }) => this.colour(key)), gridLineColor: rule, axisLineColor: rule };
  }

  rows() {
    return rowsFor(this.series, ...this.loaded, Math.max(300, byId("chart").clientWidth));
  }

  view() {
    return this.graph.xAxisRange().map((x) => Math.min(this.end, Math.max(0, x)));
  }

  loadView() {
    const view = this.view();
    if (String(view) === String(this.loaded)) return;
    this.loaded = view;
    this.graph.updateOptions({ file: this.rows() });
    this.read(null);
  }

  show(middle, width) {
    width = Math.max(8, width);
    if (width >= this.end) return this.graph.resetZoom();
    const from = Math.min(this.end - width, Math.max(0, middle - width / 2));
    this.graph.updateOptions({ dateWindow: [from, from + width] });
  }

  addControls() {
    const move = (shift, scale) => () => {
      const [from, to] = this.view();
      this.show((from + to) / 2 + shift * (to - from), scale * (to - from));
    };
    byId("earlier").onclick = move(-0.5, 1);
    byId("later").onclick = move(0.5, 1);
    byId("zoom-in").onclick = move(0, 0.5);
    byId("zoom-out").onclick = move(0, 2);
    byId("to-peak").onclick = () => this.show(data.atPeak.at, Math.min(2000, this.end / 10));
    byId("reset").onclick = () => this.graph.resetZoom();

    const { steps, stepStride } = data.chart;
    const stretch = Math.max(...this.series.map((each) => each.stretch));
    byId("chart-note").textContent = [
      "Events in order. Drag to zoom.",
      steps.length > 0 && `Grey lines end ${stepStride > 1 ? `every ${count(stepStride)} steps` : "steps"}.`,
      data.chart.moves.length > 0 && "Ticks at the bottom are moves.",
      stretch > 1 && `Thinned to the least and greatest of up to ${count(stretch)} events.`,
    ].filter(Boolean).join(" ");
  }

  addToLegend(series, index) {
    const box = Object.assign(element("input"), { type: "checkbox", name: series.key, checked: series.shown });
    box.onchange = () => this.graph.setVisibility(index, box.checked);
    const reading = element("span.value");
    byId("legend").append(coloured(element("label", box, element("span", series.title), reading), series.key));
    return reading;
  }

  // The legend gives the values under the pointer, or else the peaks.
  read(x) {
    this.series.forEach((series, index) => {
      this.readings[index].textContent = size(x === null ? series.peak : series.valueAt(x));
    });
    const [from, to] = this.loaded.map((each) => count(Math.round(each)));
    byId("position").textContent = x === null
      ? `Showing events ${from} to ${to}; the legend has the peaks of the whole.`
      : `At ${describePosition(x)}`;
  }

  drawMarks(canvas, area, graph) {
    const [from, to] = graph.xAxisRange();
    const inView = (marks) => marks.filter((x) => x >= from && x <= to);
    const draw = (marks, colour, height = area.h) => {
      canvas.fillStyle = this.colour(colour);
      for (const x of marks) {
        canvas.fillRect(Math.round(graph.toDomXCoord(x)), area.y + area.h - height, 1, height);
      }
    };
    const label = (x, text, line) => {
      const left = graph.toDomXCoord(x);
      const fits = left + canvas.measureText(text).width + 8 < area.x + area.w;
      canvas.textAlign = fits ? "left" : "right";
      canvas.fillText(text, left + (fits ? 5 : -5), area.y + area.h - 8 - 15 * line);
    };
    canvas.save();
    canvas.font = "600 12px sans-serif";
    // Crowded lines would hide the curves.
    const steps = inView(data.chart.steps);
    draw(steps, "rule", steps.length > area.w / 8 ? 6 : area.h);
    draw(inView(data.chart.moves), "spilled", 10);
    const peak = data.atPeak.total.bytes > 0 ? inView([data.atPeak.at]) : [];
    draw(peak, "live");
    for (const x of peak) label(x, "peak", 0);
    const failures = inView(data.chart.failures);
    draw(failures, "failure", failures.length > area.w / 8 ? 6 : area.h);
    draw(failures.slice(-1), "failure");
    for (const x of failures.slice(-1)) label(x, "out of memory", 1);
    canvas.restore();
  }
}
