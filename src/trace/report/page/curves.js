// The series of the chart, and the rows of them that a view needs.

// How many of the ascending `values` are at most `limit`.
function countUpTo(values, limit) {
  let low = 0;
  for (let high = values.length; low < high; ) {
    const middle = (low + high) >> 1;
    if (values[middle] <= limit) low = middle + 1;
    else high = middle;
  }
  return low;
}

class Series {
  constructor(key, title, curve) {
    let position = 0;
    Object.assign(this, curve, { key, title, at: curve.gaps.map((gap) => (position += gap)) });
  }

  // A file may give several values between two events, and then the greatest counts.
  valueAt(x) {
    let index = Math.max(0, countUpTo(this.at, x) - 1);
    let value = this.bytes[index];
    while (this.at[--index] === x) value = Math.max(value, this.bytes[index]);
    return value;
  }

  // Adds where it is least, greatest and last in each stretch of `width` events.
  addExtremes(positions, from, to, width) {
    const { at, bytes } = this;
    for (let next = countUpTo(at, from); at[next] <= to; ) {
      const end = (Math.floor(at[next] / width) + 1) * width;
      let least = next;
      let most = next;
      for (; at[next] < end; next++) {
        if (bytes[next] < bytes[least]) least = next;
        if (bytes[next] > bytes[most]) most = next;
      }
      positions.add(at[least]).add(at[most]).add(at[next - 1]);
    }
  }
}

function makeSeries() {
  const { chart, strategies, recorded, verdict, source } = data;
  const all = [new Series("live", "live", chart.live)];
  if (source.liveBefore > 0) all.push(new Series("before", "live from before", chart.before));
  for (const { name, title, holding } of strategies) {
    if (holding) all.push(new Series(name, `held by ${name === "buffers" ? title.toLowerCase() : title}`, holding.held));
  }
  const { spilling } = data;
  if (recorded) all.push(new Series("recorded", `held ${spilling ? "and spilled " : ""}as recorded`, recorded.held));
  if (spilling) all.push(new Series("spilled", "spilled as recorded", spilling.spilled));

  // The scale is set by what the job and snugalloc needed. What is far above it starts switched off.
  const scale = Math.max(...all.filter(({ key }) => ["live", "paged", "recorded"].includes(key))
    .map(({ peak }) => peak));
  const reach = { buffers: 1.5, segments: 4, expandable: 4 };
  for (const series of all) series.shown = series.peak <= scale * (reach[series.key] ?? 1);

  const room = verdict?.room ?? chart.capacity;
  if (room !== null) {
    const line = new Series("capacity", verdict?.room ? "room the job had" : "capacity",
      { gaps: [0], bytes: [room], peak: room, stretch: 1 });
    line.shown = room <= 1.5 * Math.max(scale, (verdict?.bytes ?? 0) + chart.live.peak);
    all.push(line);
  }
  return all;
}

// Drawing every point of a long trace would be slow, and would look no different. The two ends are
// always there, since dygraphs zooms out to the data that it has.
function rowsFor(all, from, to, pixels) {
  const end = Math.max(1, data.chart.end);
  from = Math.max(0, Math.floor(from));
  to = Math.min(end, Math.ceil(to));
  const positions = new Set([0, from, to, end]);
  const width = Math.max(1, Math.floor((to - from) / pixels));
  for (const series of all) series.addExtremes(positions, from, to, width);
  return [...positions].sort((a, b) => a - b).map((x) => [x, ...all.map((each) => each.valueAt(x))]);
}

function describePosition(x) {
  const { clock, steps, stepStride } = data.chart;
  const parts = [`event ${count(x)}`];
  if (steps.length > 0 && stepStride === 1) parts.push(`step ${count(countUpTo(steps, x - 1) + 1)}`);
  if (clock.at.length > 1) {
    parts.push(`${clock.seconds[Math.max(0, countUpTo(clock.at, x - 1) - 1)]?.toFixed(3)} s`);
  }
  return parts.join(", ");
}
