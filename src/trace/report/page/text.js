// Elements and figures. Text from the file reaches the page only through `element`, as text nodes.

const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);

// `kind` is a tag with classes, such as "p.quiet". Children that are false or null are left out.
function element(kind, ...children) {
  const [tag, ...classes] = kind.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  node.append(...children.flat().filter(Boolean));
  return node;
}

function coloured(node, name) {
  node.style.setProperty("--colour", `var(--${name})`);
  return node;
}

function size(bytes) {
  if (bytes < 1024) return `${Number(bytes.toPrecision(bytes < 1 ? 2 : 4))} B`;
  const units = ["KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
  let unit = 0;
  for (bytes /= 1024; bytes >= 1024 && unit < units.length - 1; bytes /= 1024) unit++;
  return `${bytes.toFixed(2)} ${units[unit]}`;
}

const roundSize = (bytes) => size(bytes).replace(/\.00 |(\.\d)0 /, "$1 ");
const count = (number) => number.toLocaleString("en-US");
const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const percent = (part, whole) => `${(whole > 0 ? (100 * part) / whole : 0).toFixed(1)}%`;

// `parts` are pairs of a colour's name and a share of `whole`.
function bar(parts, whole) {
  return element("span.bar", parts.map(([name, bytes]) => {
    const part = coloured(element("span"), name);
    part.style.width = percent(bytes, whole);
    return part;
  }));
}

function table(heads, rows) {
  const head = element("tr", heads.map((each) => element("th", each)));
  const body = rows.map(([name, ...cells]) =>
    element("tr", element("th", name), cells.map((each) => element("td", each))));
  return element("div.scroll", element("table", element("thead", head), element("tbody", body)));
}
