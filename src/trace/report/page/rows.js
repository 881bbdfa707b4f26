// Rows that name an origin, and open to its call stacks.

// A C++ name without its parameters, and operators as PyTorch's users know them.
function shortName({ name }) {
  const bare = name.includes("::") ? name.replaceAll("(anonymous namespace)::", "").split("(")[0] : name;
  return bare.replace(/^at::_ops::(\w+)::\w+$/, "aten::$1")
    .replace(/^torch::autograd::(?:generated::)?(\w+)::apply$/, "$1") || "(unnamed)";
}

function place({ file, line }, parts = Infinity) {
  const path = parts === Infinity ? file : file.split(/[\\/]/).slice(-parts).join("/");
  return path + (path && line ? `:${line}` : "");
}

function sizeClass(bits) {
  if (bits <= 1) return `Buffers of ${bits} B`;
  return `Buffers from ${roundSize(2 ** (bits - 1))} to under ${roundSize(2 ** bits)}`;
}

function originLabel({ frame, callee, pool, before, sizeBits }) {
  const parts = [];
  if (frame !== null) {
    const own = data.frames[frame];
    parts.push(element("code", shortName(own)), element("code.quiet", place(own, 2)));
  } else {
    parts.push(element("span", before ? "Live before recording began" : sizeClass(sizeBits)));
    if (!before && data.frames.length > 0) parts.push(element("span.badge", "no stack"));
  }
  if (callee !== null) {
    const inner = data.frames[callee];
    parts.push(element("code.quiet", `→ ${shortName(inner)} ${place(inner, 1)}`));
  }
  if (pool !== null) parts.push(element("bdi.badge", pool));
  if (before && frame !== null) parts.push(element("span.badge", "before recording began"));
  return element("span.label", parts.flatMap((each) => [each, " "]));
}

// It is scrolled to the chosen frame, which may lie under dozens of PyTorch's own.
function stackList(stack, chosen) {
  const list = element("ol.stack", stack.map((index) => {
    if (index === null) return element("li.inner", element("code", "… frames left out …"));
    const frame = data.frames[index];
    const kind = index === chosen ? "li.chosen" : frame.inner ? "li.inner" : "li";
    return element(kind, element("code", frame.name), " ", element("code", place(frame)));
  }));
  requestAnimationFrame(() => {
    const line = list.querySelector(".chosen");
    if (line) list.scrollTop = line.offsetTop - list.offsetTop - list.clientHeight / 3;
  });
  return list;
}

const amount = ({ bytes, buffers }) => `${size(bytes)} in ${counted(buffers, "buffer")}`;

function partsOf({ origin, parts }) {
  const rows = parts.rows.map(({ stack, size: each, tally }) => stack
    ? [element("p.quiet", `${amount(tally)}, innermost call first:`), stackList(stack, origin.frame)]
    : element("p.quiet", `${size(tally.bytes)}: ${count(tally.buffers)} × ${count(each)} bytes`));
  const rest = origin.frame === null ? "of other sizes" : "by other callers";
  return element("div.parts", ...rows,
    parts.others.buffers > 0 && element("p.quiet", `${amount(parts.others)} ${rest}`));
}

// The body is made when it is first opened.
function expandable(cells, makeBody) {
  const row = element("details", element("summary", cells));
  row.addEventListener("toggle", () => row.append(makeBody()), { once: true });
  return row;
}

function tallyCells(label, tally, whole, colour = "live") {
  return [
    label,
    bar([[colour, tally.bytes]], whole),
    element("span.number.bytes", size(tally.bytes)),
    element("span.number.quiet", percent(tally.bytes, whole)),
    element("span.number.quiet.count", counted(tally.buffers, "buffer")),
  ];
}

const plainRow = (name, tally, whole) =>
  element("div.plain", tallyCells(element("bdi.label", name), tally, whole));

// The first few rows, and one for all others that opens to as many as the page has.
function rankedRows({ rows, others }, whole, makeRow) {
  const atFirst = 10;
  const last = others.buffers > 0 ? [plainRow("All the rest", others, whole)] : [];
  if (rows.length <= atFirst + 1) return [...rows.map(makeRow), ...last];
  const more = rows.slice(atFirst);
  const sum = (key) => more.reduce((total, { tally }) => total + tally[key], others[key]);
  const cells = tallyCells(element("span.label", "Others"), { bytes: sum("bytes"), buffers: sum("buffers") }, whole);
  return [
    ...rows.slice(0, atFirst).map(makeRow),
    expandable(cells, () => element("div", more.map(makeRow), last)),
  ];
}

function originRow(share, whole) {
  const colour = share.origin.before ? "before" : "live";
  return expandable(tallyCells(originLabel(share.origin), share.tally, whole, colour), () => partsOf(share));
}
