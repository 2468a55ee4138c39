// Arrays as tables and heat maps, and one entry of a derivative worked out in numbers.

const arrays = JSON.parse(byId("arrays").textContent);

// Strings go in through append(), so a name is always text.
function make(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  element.append(...children.flat().filter(Boolean));
  return element;
}

function entries(array, plane = "mean") {
  const { buffer } = Uint8Array.from(atob(array.planes[plane]), (c) => c.charCodeAt(0));
  return new (array.single ? Float32Array : Float64Array)(buffer);
}

// Writes a number as numbers.py does, or with more digits.
function number(x, digits = 3) {
  const [size, gap] = [Math.abs(x), Math.abs(Math.abs(x) - 1)];
  if (gap > 0 && gap < 0.01) {
    digits = Math.max(digits, Math.min(7, (size > 1) + 1 - Math.floor(Math.log10(gap))));
  }
  let text = String(Number(x.toPrecision(digits)));
  if (!Number.isFinite(x)) text = text.toLowerCase().replace("infinity", "inf");
  else if (size >= 1e5 || (size > 0 && size < 9.995e-4)) text = Number(text).toExponential();
  else if (size >= 999.5 && digits === 3) text = x.toFixed(0);
  return text.replace("+", "").replaceAll("-", "−");
}

const exact = (array, x) => number(x, array.single ? 7 : 15);
const factor = (x) => (x < 0 ? `(${number(x)})` : number(x));

function indexOf(flat, shape) {
  const index = [];
  for (const length of [...shape].reverse()) {
    index.unshift(flat % length);
    flat = Math.floor(flat / length);
  }
  return index;
}

const brackets = (flat, shape) => (shape.length ? `[${indexOf(flat, shape).join(", ")}]` : "");
const largestOf = (values) => values.reduce((a, x) => (isFinite(x) ? Math.max(a, Math.abs(x)) : a), 0);

function shade(x, largest, strength) {
  if (!Number.isFinite(x)) return [17, 17, 17];
  const amount = (Math.abs(x) / (largest || 1)) * strength;
  return (x < 0 ? [37, 99, 201] : [224, 89, 15]).map((c) => 255 + (c - 255) * amount);
}

// A row of columns, which go on in the next line where they would otherwise be cut off.
function numberTable(array, pick) {
  const [values, [rows, columns]] = [entries(array), array.cells];
  const largest = largestOf(values);
  const cell = (flat) => {
    const button = make(isFinite(values[flat]) ? "button" : "button.broken", number(values[flat]));
    button.title = exact(array, values[flat]);
    button.dataset.flat = flat;
    button.style.background = `rgb(${shade(values[flat], largest, 0.3)})`;
    button.onclick = () => pick(flat, `${brackets(flat, array.shape)} = ${button.title}`);
    return button;
  };
  const column = (head, content) =>
    make("div", values.length > 1 && make("i", head), Array.from({ length: rows }, (_, r) => content(r)));
  return make(values.length > 1 ? "div.table" : "div.table.single",
    rows > 1 && column(" ", (r) => make("i", indexOf(r, array.shape.slice(0, -1)).join(","))),
    Array.from({ length: columns }, (_, c) => column(`${c}`, (r) => cell(r * columns + c))));
}

function heatMap(array, pick) {
  const [rows, columns] = array.cells;
  const canvas = Object.assign(make("canvas"), { width: columns, height: rows, role: "img" });
  canvas.ariaLabel = "Heat map";
  canvas.style.width = `${Math.min(192, 14 * columns)}px`;
  canvas.style.height = `${Math.min(128, 14 * rows)}px`;
  const [key, meaning, inBlocks] = [make("div.key"), make("div.note"), "min" in array.planes];
  const planes = Object.fromEntries(Object.keys(array.planes).map((x) => [x, entries(array, x)]));

  function paint(plane) {
    const [pixels, largest] = [new ImageData(columns, rows), largestOf(planes[plane])];
    planes[plane].forEach((x, i) => pixels.data.set([...shade(x, largest, 1), 255], 4 * i));
    canvas.getContext("2d").putImageData(pixels, 0, 0);
    key.replaceChildren(number(-largest), make("i"), number(largest));
    if (!inBlocks) return;
    const choices = Object.keys(planes).map((name) =>
      Object.assign(make("button", name), { ariaPressed: name === plane, onclick: () => paint(name) }));
    meaning.replaceChildren("A cell is a block's ", ...choices);
  }

  function read(event) {
    const box = canvas.getBoundingClientRect();
    const place = (part, count) => Math.max(0, Math.min(count - 1, Math.floor(part * count)));
    const row = place((event.clientY - box.top) / box.height, rows);
    const column = place((event.clientX - box.left) / box.width, columns);
    const flat = row * columns + column;
    if (!inBlocks) return pick(flat, `${brackets(flat, array.shape)} = ${exact(array, planes.mean[flat])}`);
    const span = (at, cells, length) => [at, at + 1].map((x) => Math.floor((x * length) / cells)).join(":");
    const height = array.shape.slice(0, -1).reduce((a, b) => a * b, 1);
    const spans = [span(row, rows, height), span(column, columns, array.shape.at(-1))];
    const found = Object.entries(planes).map(([name, values]) => `${name} ${number(values[flat])}`);
    pick(flat, `[${spans.slice(array.shape.length < 2).join(", ")}]: ${found.join(", ")}`);
  }

  canvas.onclick = canvas.onmousemove = read;
  paint("mean");
  const statistics = Object.entries(array.statistics).map(([name, x]) => make("span", `${name} `, make(`b.${name}`, x)));
  const broken = Object.entries(array.broken).map(([name, count]) => count && make("span.broken", `${count} ${name}`));
  return make("div.map", canvas, key, meaning, make("div.statistics", statistics, broken));
}

function drawFigure(figure) {
  const array = arrays[figure.dataset.array];
  const [rows, columns] = array.cells;
  if (!rows || !columns) return figure.append(make("p.note", "empty"));
  const isTable = rows * columns <= 64 && rows <= 16 && !("min" in array.planes);
  const reading = make("output", !isTable && "Pick a cell to read it.");
  const pick = (flat, text) => {
    reading.textContent = text;
    figure.dispatchEvent(new CustomEvent("pick", { detail: flat }));
  };
  figure.append((isTable ? numberTable : heatMap)(array, pick), reading);
}

// One outgoing entry is the sum of: an incoming entry times the local derivative between the two.
function workOut(section, { incoming, outgoing, terms, formula, isPart }, flat) {
  const [from, to] = [arrays[incoming.array], arrays[outgoing.array]];
  const entry = ({ name, array }, at, sign) => [make("var", sign === "d" ? make("i", sign) : sign, name), brackets(at, arrays[array].shape)];
  const [given, found] = [entries(from), entries(to)[flat]];

  // Where an array that was broadcast has the number for this entry.
  const placeIn = ({ shape }) => indexOf(flat, to.shape).slice(to.shape.length - shape.length)
    .reduce((place, at, axis) => place * shape[axis] + (at % shape[axis]), 0);
  const numbers = formula.map((part) =>
    typeof part === "string" ? part : factor(entries(arrays[part.array])[placeIn(arrays[part.array])]));

  const rows = (terms[flat] ?? []).map(([at, text]) => {
    const local = Number(text.replace("inf", "Infinity"));
    const ends = [entry(incoming, at, ""), entry(outgoing, flat, "")];
    const [upper, lower] = incoming.sign === "∇" ? ends : ends.reverse();
    return make("tr",
      make("td", make("small", entry(incoming, at, incoming.sign)), number(given[at])), make("td", "·"),
      make("td", make("small", "∂", upper, "/", make("wbr"), "∂", lower), factor(local)), make("td", "="),
      make("td", number(given[at] * local)));
  });
  const heads = ["incoming", "", "local derivative", "", "product"].map((text) => make("th", text));
  const sum = make("tr.sum", make("td"), make("td"), make("td", "sum"), make("td", "="), make("td", number(found)));
  const unexplained = terms[flat] ? "All its local derivatives are 0." : "This is no sum of finite products: see the rule.";
  section.querySelector(".worked").replaceChildren(...[
    terms.length > 1 && make("p.note", "One entry in numbers. Pick another in the outgoing array."),
    make("p.entry", isPart && "contribution to ", entry(outgoing, flat, outgoing.sign),
      numbers.length > 1 && ` = ${numbers.join("")}`, " = ", make("b", number(found))),
    !rows.length && make("p.note", unexplained),
    rows.length && (given.length > 1 || terms.length > 1) && make("table", make("tr", heads), rows, rows.length > 1 && sum),
  ].filter(Boolean));

  const marked = formula.filter((part) => part.name).map(({ array }) => [`[data-array="${array}"]`, placeIn(arrays[array])]);
  marked.push([".outgoing", flat], ...(terms[flat] ?? []).map(([at]) => [".incoming", at]));
  if (formula.length) marked.push([".local", flat]);
  for (const cell of section.querySelectorAll(".picked")) cell.classList.remove("picked");
  for (const [figure, at] of marked) {
    section.querySelector(`${figure} .table:not(.single) [data-flat="${at}"]`)?.classList.add("picked");
  }
}

function drawArrays(step) {
  if (step.dataset.drawn) return;
  step.dataset.drawn = true;
  step.querySelectorAll("figure[data-array]").forEach(drawFigure);
  for (const script of step.querySelectorAll("script")) {
    const [section, link] = [script.parentElement, JSON.parse(script.textContent)];
    section.querySelector(".outgoing").addEventListener("pick", (event) => workOut(section, link, event.detail));
    workOut(section, link, Math.max(0, link.terms.findIndex((terms) => terms?.length)));
  }
}
