// The parts of the page, in its order.

const strategy = (name) => data.strategies.find((each) => each.name === name);
const growthRate = (rate) =>
  data.growth.basis === "steps" ? `${size(rate)} a step` : `${size(1000 * rate)} in 1,000 events`;

function plainAnswer() {
  const live = data.atPeak.total.bytes;
  if (live === 0) return "Nothing is ever live in this trace.";
  const [paged, segments] = [strategy("paged").peak, strategy("segments").peak];
  if (!paged) return `At the peak ${size(live)} was live, which no device can hold.`;
  if (data.spilling) {
    return `At the peak ${size(live)} was live. The job held up to ${size(data.spilling.peakHeld)} on the device, `
      + `and spilled up to ${size(data.spilling.whole.peak)} to the host.`;
  }
  const other = data.recorded ? `The job held up to ${size(data.recorded.held.peak)}, and `
    : segments ? `PyTorch would hold ${size(segments)}, and ` : "For that, ";
  return `At the peak ${size(live)} was live. ${other}snugalloc would hold ${size(paged)}.`;
}

function fastestLeak() {
  const origin = data.growth.leaks[0].share?.origin;
  if (!origin) return null;
  if (origin.frame === null) return `The buffers that grow fastest have no call stack. ${data.source.stackAdvice} `;
  const frame = data.frames[origin.frame];
  const code = [place(frame, 2), shortName(frame)].filter(Boolean).join(" in ");
  return element("span", "It grows fastest at ", element("code", code), ". ");
}

function showAnswer() {
  const { verdict, growth } = data;
  const answer = byId("answer");
  if (verdict) {
    answer.classList.add("failed");
    answer.append(element("p.alarm", "The job ran out of memory."), element("h1", verdict.headline),
      element("p", verdict.explanation));
  } else if (data.isState) {
    const { held, live, overhead } = data.recorded;
    answer.append(element("h1", `At this moment ${size(live)} was live, and the job held ${size(held.peak)}.`),
      element("p", `${size(overhead.holes)} of that was lost to fragmentation, and ${size(overhead.idle)} was cache that can be given back.`));
  } else {
    answer.append(element("h1", plainAnswer()));
    // What is held with room to spare overstates what an allocator needs.
    const [paged, segments, expandable] = ["paged", "segments", "expandable"].map((name) => strategy(name).least);
    if (paged && segments && expandable) {
      answer.append(element("p", `It would fit in ${size(paged)} on snugalloc, in ${size(segments)} on PyTorch, `
        + `and in ${size(expandable)} on PyTorch with expandable segments.`));
    }
  }
  if (growth.found > 0) {
    const link = Object.assign(element("a", "See what grows."), { href: "#growth" });
    const keeps = growth.basis === "steps" ? "keeps" : "seems to keep";
    answer.append(element("p", `Live memory ${keeps} growing, by ${growthRate(growth.rate)}. `, fastestLeak(), link));
  }
  if (verdict?.stack.length > 0) {
    const label = originLabel(verdict.origin);
    label.prepend(element("span", `The request for ${size(verdict.bytes)} came from `));
    answer.append(expandable([label], () => stackList(verdict.stack, verdict.origin.frame)));
  }
}

function showSource() {
  const { name, version, format, device, busiest, devices, deviceCount, allocations, liveBefore,
    warnings, warningCount } = data.source;
  document.title = `${name} · snugalloc report`;
  byId("name").textContent = name;
  byId("version").textContent = version;
  const listed = devices.map((each) => `${each.name} (${counted(each.allocations, "allocation")})`);
  if (deviceCount > devices.length) listed.push(`and ${count(deviceCount - devices.length)} more`);
  byId("source").append(element("div",
    element("p", `${format.replace(/^buffer/, "Buffer")}, device ${device}, ${data.isState ? "with no history" : counted(allocations, "allocation")}. `,
      busiest && ["That is the busiest device. ", element("code", "--device"), ` chooses among ${listed.join(", ")}. `],
      liveBefore > 0 && !data.isState && `${size(liveBefore)} was live before recording began, and counts as live.`),
    warnings.map((text) => element("p.warning", `Warning: ${text}`)),
    warningCount > warnings.length && element("p.warning", `And ${count(warningCount - warnings.length)} more.`)));
}

function showSpilling() {
  const { whole, bySteps, periods } = data.spilling;
  const most = Math.max(0, ...periods.map(({ figures }) => figures.movedIn + figures.movedOut));
  const rows = periods.map(({ first, last, figures: { peak, moves, movedIn, movedOut } }) => [
    first === last ? count(first) : `${count(first)} to ${count(last)}`,
    size(peak), count(moves), size(movedIn), size(movedOut), bar([["spilled", movedIn + movedOut]], most),
  ]);
  const section = byId("spilling");
  section.hidden = false;
  section.append(
    element("p.quiet", `Up to ${size(whole.peak)} did not fit the device, and lay in host memory. `,
      whole.moves === 0 ? "No page moved, so kernels used those pages where they lay."
        : `${counted(whole.moves, "move")} copied ${size(whole.movedIn)} to the device and ${size(whole.movedOut)} to the host.`),
    table([bySteps ? "Step" : "Events", "Peak spilled", "Moves", "To the device", "To the host", ""], rows));
}

function showCensus(section, { at, total, before, origins, pools }, remark) {
  section.hidden = false;
  if (total.buffers === 0) return section.append(element("p", "Nothing was live."));
  const lacksStack = origins.rows.some(({ origin }) => origin.frame === null && !origin.before);
  section.append(
    element("p.quiet", data.isState ? `${amount(total)}. ` : `${amount(total)}, at ${describePosition(at)}. `, remark,
      before.bytes > 0 && !data.isState && `${size(before.bytes)} of it dates from before recording began. `,
      lacksStack && `Buffers that have no call stack in the file are grouped by size. ${data.source.stackAdvice}`),
    element("div.origins", rankedRows(origins, total.bytes, (share) => originRow(share, total.bytes))));
  if (pools.rows.length === 0) return;
  section.append(element("h3", "By pool"), element("div.pools",
    rankedRows(pools, total.bytes, ({ name, tally }) => plainRow(name ?? "In no pool", tally, total.bytes))));
}

function showState() {
  for (const id of ["timeline", "growth", "strategies"]) byId(id).hidden = true;
  byId("at-peak").querySelector("h2").textContent = "What was live";
  showCensus(byId("at-peak"), data.atPeak);
}

function showFailure() {
  const { unseen } = data.verdict;
  showCensus(byId("at-failure"), data.atFailure,
    unseen > 0 && `By the job's own count ${size(unseen)} more was live, which its events do not account for. `);
}

function leakRow({ share, rate, grown, floors }) {
  const spark = element("span.spark", floors.map((floor) => {
    const column = element("span");
    column.style.height = percent(floor, floors.at(-1));
    return column;
  }));
  const cells = [
    share ? originLabel(share.origin) : element("span.label", "Live memory as a whole"),
    spark,
    element("span.number", `+${growthRate(rate)}`),
    element("span.number.quiet.count", `grew by ${size(grown)}`),
  ];
  const row = share ? expandable(cells, () => partsOf(share)) : element("div.plain", cells);
  row.classList.add("leak");
  return row;
}

function showGrowth() {
  const { basis, steps, leastSteps, leaks, found } = data.growth;
  const method = {
    steps: `Judged by what is live at the ends of the ${count(steps)} steps. Growth that stops, as in a warm-up, is not listed.`,
    windows: "The file marks no steps, so this is judged by the least that is live in each of 8 equal windows of its events."
      + (found > 0 ? " If it covers less than one step, this may be just the layers of one pass." : ""),
    too_few_steps: `Too few steps to tell. The file has ${steps}; record ${leastSteps} or more.`,
    too_few_events: "Too few events to tell, and the file marks no steps.",
    no_repetition: "There is no telling. The file marks no steps, and its live memory does not come back to a steady level: it may cover just a step or a few, or a leak so large that it looks like a forward pass.",
  }[basis];
  const judged = basis === "steps" || basis === "windows";
  byId("growth").append(element("div",
    judged && found === 0 && element("p", "Nothing keeps growing."),
    element(judged ? "p.quiet" : "p", method),
    leaks.map(leakRow),
    found > leaks.length && element("p.quiet", `And ${count(found - leaks.length)} more that grow more slowly.`)));
}

// The strategies, and the job's own allocator where the file tells what it held.
function allocators() {
  const title = `The job as recorded${data.spilling ? ", with what it spilled" : ""}`;
  const recorded = { name: "recorded", title, holding: data.recorded, peak: data.recorded?.held.peak };
  return [...data.strategies, ...(data.recorded ? [recorded] : [])];
}

const allocatorName = ({ name, title }) => [coloured(element("span.swatch"), name), title];

function showStrategies() {
  const live = data.atPeak.total.bytes;
  const figure = (bytes) => typeof bytes !== "number" ? ["no device", ""]
    : [size(bytes), live > 0 && element("span.quiet", `${(bytes / live).toFixed(3)}`)];
  const rows = allocators().map((each) => [
    allocatorName(each),
    ...figure(each.peak),
    ...(!data.fitted ? [] : each.name === "recorded" ? ["", ""] : figure(each.least)),
  ]);
  byId("strategies").append(
    element("p.quiet", "Peak held is with unlimited room, where no cache has to be given back. ",
      data.fitted ? "The least memory is the smallest device on which the trace completes. "
        : ["This trace is too long to search for the least memory here; ", element("code", "snugalloc fit"), " gives it. "],
      data.verdict && "These figures leave out the request that failed."),
    table(["Allocator", "Peak held", "× live", ...(data.fitted ? ["Least memory", "× live"] : [])], rows));
}

const overheadParts = [
  ["rounding", "Rounding", "Blocks are larger than the requests."],
  ["pending", "Pending", "Freed, and waiting for a stream."],
  ["holes", "Holes", "Cached in pages or segments that are partly in use. This is fragmentation: it cannot be given back."],
  ["pooled", "In pools", "Cached, and kept by a pool for its own buffers."],
  ["idle", "Idle", "Cached in wholly free pages or segments, which are given back when memory is short."],
];

function showRest() {
  const known = allocators().filter(({ holding }) => holding);
  if (known.length === 0) return byId("rest").append(element("p", "No allocator can replay this trace."));
  const rest = ({ held, live }) => Math.max(0, held.peak - live);
  // One strategy that caches without bound would leave the others' bars too short to see.
  const scaled = known.filter(({ name }) => name !== "buffers");
  const scale = Math.max(0, ...scaled.map(({ holding }) => rest(holding)));
  const rows = known.map(({ title, holding }) => {
    const { overhead } = holding;
    const parts = overhead ? overheadParts.map(([key]) => [key, overhead[key]]) : [["unknown", rest(holding)]];
    return [title, size(holding.live), size(rest(holding)), bar(parts, Math.max(scale, rest(holding))),
      ...overheadParts.map(([key]) => (overhead ? size(overhead[key]) : "–"))];
  });
  const heads = overheadParts.map(([key, title]) => [coloured(element("span.swatch"), key), title]);
  byId("rest").append(
    element("p.quiet", data.isState ? "Held minus live." : "Held minus live at each one's peak of held memory, at the moment of that peak when most was live."),
    table(["Allocator", "Live then", "The rest", "", ...heads], rows),
    element("dl.quiet", overheadParts.flatMap(([, title, meaning]) => [element("dt", title), element("dd", meaning)])));
}
