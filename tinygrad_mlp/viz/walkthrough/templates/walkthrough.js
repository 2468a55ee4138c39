// Shows what the engine did. Every number comes from the record; nothing is computed here.
"use strict";

const byId = (id) => document.getElementById(id);
const { tensors, shares, turns } = JSON.parse(byId("record").textContent);
const svg = document.querySelector("#graph svg");
const loss = tensors.at(-1);

for (const tensor of tensors) Object.assign(tensor, { received: [], sent: [] });
for (const share of shares) {
  Object.assign(share, { from: tensors[share.from], to: tensors[share.to] });
  share.from.sent.push(share);
  share.to.received.push(share);
}

const steps = [{ phase: "start" }];
for (const tensor of tensors.filter((t) => t.operands)) {
  tensor.forwardStep = steps.push({ phase: "forward", tensor }) - 1;
}
const firstBackward = steps.length;
for (const tensor of turns.map((index) => tensors[index])) {
  tensor.backwardStep = steps.push({ phase: "backward", tensor }) - 1;
}
steps.push({ phase: "end" });
let now = 0;

// Building blocks. Strings go in through append(), so a name is always text.

function make(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  element.append(...children.flat().filter(Boolean));
  return element;
}

const list = (items) => new Intl.ListFormat("en").format([...new Set(items)]);
const between = (items, sign) => items.flatMap((x, i) => (i ? [make("span.sign", sign), x] : [x]));

function shade(level, strength) {
  if (level === -128) return [150, 150, 150]; // infinite, or not a number
  const amount = (Math.abs(level) / 127) * strength;
  return (level < 0 ? [37, 99, 201] : [224, 89, 15]).map((c) => 255 + (c - 255) * amount);
}

function numberTable(array, levels) {
  const cell = (text, index) => {
    const td = make("td", text);
    td.title = array.exact[index];
    td.style.background = `rgb(${shade(levels[index], 0.3)})`;
    return td;
  };
  const rows = array.text.map((row, r) => make("tr", row.map((x, c) => cell(x, r * row.length + c))));
  return make(array.size === 1 ? "table.single" : "table", rows);
}

function heatMap(array, levels) {
  const canvas = Object.assign(make("canvas"), { width: array.columns, height: array.rows });
  const pixels = new ImageData(array.columns, array.rows);
  levels.forEach((level, index) => pixels.data.set([...shade(level, 1), 255], 4 * index));
  canvas.getContext("2d").putImageData(pixels, 0, 0);
  canvas.style.width = `${Math.min(184, 14 * array.columns)}px`;
  canvas.style.height = `${Math.min(112, 14 * array.rows)}px`;
  canvas.role = "img";
  canvas.ariaLabel = `Heat map with norm ${array.norm}`;
  const key = make("div.key", `−${array.largest}`, make("i"), array.largest, make("span", "norm ", make("b.norm", array.norm)));
  return [canvas, key];
}

function figure(caption, array, kind = "") {
  const heading = make("figcaption", make("b", caption), array && make("span", array.shape));
  if (!array?.size) {
    return make("figure" + kind, heading, make("p.note", array ? "empty" : "edited or freed since"));
  }
  const levels = Int8Array.from(atob(array.levels), (c) => c.charCodeAt(0));
  return make("figure" + kind, heading, (array.text ? numberTable : heatMap)(array, levels));
}

function source(text, marked = []) {
  const parts = [];
  for (const rule of marked) {
    const at = text.indexOf(rule);
    if (at < 0) continue;
    parts.push(text.slice(0, at), make("mark", rule));
    text = text.slice(at + rule.length);
  }
  return make("pre", parts, text);
}

// What each step says

function heading(phase, tensor) {
  const named = tensor.operation && !tensor.label.startsWith(tensor.operation);
  const bindings = (tensor.operands ?? [])
    .map(({ role, tensor: index }) => [role, tensors[index].label])
    .filter(([role, label]) => role !== label)
    .map(([role, label]) => `${role} ← ${label}`)
    .concat(tensor.settings ?? []);
  const about = [named && tensor.operation, tensor.module && `in ${tensor.module}`];
  return [
    make("div.phase", phase),
    make("h2", tensor.label, make("small", tensor.operands ? about.filter(Boolean).join(" ") : tensor.kind)),
    tensor.formula && make("p.formula", tensor.formula),
    bindings.length && make("p.note", "where ", make("code", bindings.join(", "))),
  ];
}

function operandFigures(tensor) {
  return tensor.operands.map(({ role, tensor: index }) => {
    const { label, value } = tensors[index];
    return figure(role === label ? label : `${role} ← ${label}`, value);
  });
}

function start() {
  const sources = tensors.filter((t) => !t.operands);
  return [
    make("div.phase", "Start"),
    make("h2", "First forward, then backward"),
    make("p", `Forward computes ${loss.label}, one operation at a time, and each operation leaves a `,
      "rule for each of its operands. Backward then takes the operations newest first. A rule ",
      "turns the gradient of a result, ", make("code", "g"), ", into a share for one operand."),
    make("p.note", "Step with ", make("kbd", "←"), " ", make("kbd", "→"),
      ", the buttons or the slider, or pick a node. Orange is positive and blue is negative."),
    make("h3", "What the computation starts from"),
    make("div.row", sources.map((t) => figure(t.label, t.value))),
  ];
}

function forward(tensor) {
  return [
    heading("Forward", tensor),
    make("h3", "Operands"),
    make("div.row", operandFigures(tensor)),
    make("h3", "Result"),
    make("div.row", figure(`y = ${tensor.label}`, tensor.value, ".result")),
    make("h3", "The code that ran"),
    source(tensor.source),
  ];
}

function incoming(tensor) {
  const { received, gradient, label } = tensor;
  const total = figure(tensor.operands ? `g = ∇ ${label}` : `∇ ${label}`, gradient, ".result.incoming");
  const senders = list(received.map((share) => share.from.label));
  const hook = tensor.hooked && make("p.note", "A hook has seen this gradient, and may have changed it.");
  if (received.length > 1) {
    const parts = received.map((share) => figure(`from ${share.from.label}`, share.value, ".part"));
    return [
      make("p.waits", `${label} was used ${received.length} times, so it had to wait for ${senders}. `,
        "Now that all the shares are in, their sum is its gradient."),
      make("div.row", between(parts, "+"), make("span.sign", tensor.hooked ? "→" : "="), total),
      hook,
    ];
  }
  const seed = gradient.size === 1
    ? `Backward starts here: the gradient of ${label} with respect to itself is 1.`
    : `Backward starts here, from ones. So the gradients are those of the sum of ${label}.`;
  const origin = tensor === loss ? seed : `It was used once, so the share from ${senders} is all of it.`;
  return [make("p.note", origin), make("div.row", total), hook];
}

function outgoing(share) {
  const { received, label } = share.to;
  const count = received.indexOf(share) + 1;
  const missing = list(received.slice(count).map((other) => other.from.label));
  const progress = `Share ${count} of ${received.length}: `;
  return make(share.rule.length > 60 || share.value.text?.[0].length > 4 ? "div.share.wide" : "div.share",
    make("div.note", "the rule for ", make("code", share.role)),
    make("pre.rule", share.rule),
    figure(`to ${label}`, share.value, ".outgoing"),
    share.summedFrom && make("p.note", `The rule gave ${share.summedFrom}. ${label} was broadcast, `,
      "so the engine summed over its copies."),
    received.length > 1 && make("p.waits", progress,
      missing ? `${label} must wait for ${missing}.` : `${label} now has them all.`));
}

function backward(tensor) {
  const parts = [heading("Backward", tensor), make("h3", "The gradient that comes in"), incoming(tensor)];
  if (!tensor.operands) {
    return [
      ...parts,
      make("p", "No operation made this tensor, so the gradient stops here. ",
        make("code", "backward()"), " adds it to ", make("code", ".grad"), "."),
      make("h3", "Its value"),
      make("div.row", figure(tensor.label, tensor.value)),
    ];
  }
  const skipped = tensor.operands.map((x) => tensors[x.tensor]).filter((t) => !t.gradient);
  return [
    ...parts,
    make("h3", "The gradients that go out"),
    make("div.shares", tensor.sent.map(outgoing)),
    skipped.length && make("p.note", `No gradient goes to ${list(skipped.map((t) => t.label))}.`),
    make("h3", "From the forward pass"),
    source(tensor.source, tensor.sent.map((share) => share.rule)),
    make("div.row", operandFigures(tensor), figure(`y = ${tensor.label}`, tensor.value)),
  ];
}

function end() {
  const leaves = tensors.filter((t) => !t.operands && t.gradient);
  return [
    make("div.phase", "Done"),
    make("h2", "Every gradient, from one pass"),
    make("p", "Each node had one turn, after all the nodes that used it. An optimizer would now ",
      "move each parameter a little way against its gradient."),
    make("h3", "The gradient of each leaf"),
    make("div.row", leaves.map((t) => figure(`∇ ${t.label}`, t.gradient, ".final"))),
  ];
}

// The graph

function mark(id, state) {
  if (id) byId(id).classList.add(state);
}

function badge(card, text) {
  const box = byId(card).getBBox();
  const shape = (tag, attributes) => {
    const element = document.createElementNS(svg.namespaceURI, tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    return element;
  };
  const width = 10 + 5.4 * text.length;
  const group = shape("g", {
    class: "badge",
    transform: `translate(${box.x + 14 - width / 2} ${box.y - 3})`,
  });
  group.append(shape("rect", { x: -width / 2, y: -8, width, height: 16, rx: 8 }), shape("text", { y: 3.5 }));
  group.lastChild.textContent = text;
  svg.firstElementChild.append(group);
}

function light({ phase, tensor }) {
  for (const old of svg.querySelectorAll(".badge")) old.remove();
  for (const part of svg.querySelectorAll(".node, .edge")) {
    part.classList.remove("current", "reached", "waiting");
    part.classList.toggle("later", phase === "forward");
  }
  for (const t of tensors) {
    if (!t.operands || t.forwardStep <= now) {
      const ids = [t.card, ...(t.operands ?? []).map((x) => x.arrow)];
      for (const id of ids.filter(Boolean)) byId(id).classList.remove("later");
    }
    const arrived = t.received.filter((share) => share.from.backwardStep <= now);
    if (t.received.length > 1 && arrived.length && now <= t.backwardStep) {
      const waits = arrived.length < t.received.length;
      if (waits) mark(t.card, "waiting");
      badge(t.card, `${waits ? "waiting:" : "has"} ${arrived.length} of ${t.received.length}`);
    }
  }
  // An edge into a folded module may carry several shares. Its label is their sum.
  for (const share of shares) mark(share.arrow, "reached");
  for (const share of shares) {
    if (share.arrow && share.from.backwardStep > now) byId(share.arrow).classList.remove("reached");
  }
  if (!tensor) return;
  mark(tensor.card, "current");
  for (const { arrow } of phase === "forward" ? tensor.operands : tensor.sent) mark(arrow, "current");
}

function centre(card) {
  const pane = byId("graph");
  const [outer, inner] = [pane, byId(card)].map((element) => element.getBoundingClientRect());
  pane.scrollBy(
    inner.left + inner.width / 2 - outer.left - outer.width / 2,
    inner.top + inner.height / 2 - outer.top - outer.height / 2,
  );
}

function fit() {
  const { width, height } = svg.viewBox.baseVal;
  const pane = byId("graph");
  const [across, down] = [(pane.clientWidth - 32) / width, (pane.clientHeight - 20) / height];
  const whole = Math.min(across, down, 1.6);
  // Show all of it if it stays readable. Otherwise it scrolls, and follows the step.
  svg.style.width = `${width * (whole >= 0.85 ? whole : Math.max(0.7, Math.min(across, innerWidth < 760 ? 0.8 : 1.1)))}px`;
  centre((steps[now].tensor ?? tensors[0]).card);
}

function show(index) {
  now = Math.max(0, Math.min(index, steps.length - 1));
  const step = steps[now];
  const content = { start, forward, backward, end }[step.phase](step.tensor);
  byId("step").replaceChildren(...content.flat().filter(Boolean));
  byId("step").scrollTop = 0;
  document.body.classList.toggle("backward", now >= firstBackward);
  byId("slider").value = now;
  byId("counter").value = `${now} / ${steps.length - 1}`;
  byId("previous").ariaDisabled = now === 0;
  byId("next").ariaDisabled = now === steps.length - 1;
  light(step);
  if (step.tensor) centre(step.tensor.card);
}

// Graphviz writes an edge as its line, then its arrowhead, then its label.
for (const edge of svg.querySelectorAll(".edge")) {
  const [title, ...parts] = edge.children;
  parts.forEach((part, index) => part.classList.add(index < 2 ? "line" : "gradient"));
  const user = tensors.find((t) => t.operands?.some((x) => x.arrow === edge.id));
  edge.classList.toggle("flipped", title.textContent.startsWith(`${user.card}-`));
}
for (const title of svg.querySelectorAll("title")) title.remove();
for (const tensor of tensors) {
  byId(tensor.card).onclick = () => {
    const { forwardStep, backwardStep } = tensor;
    show((now < firstBackward ? forwardStep : backwardStep) ?? backwardStep ?? forwardStep ?? 0);
  };
}

byId("slider").max = steps.length - 1;
byId("slider").oninput = (event) => show(Number(event.target.value));
byId("previous").onclick = () => show(now - 1);
byId("next").onclick = () => show(now + 1);
byId("to-forward").onclick = () => show(1);
byId("to-backward").onclick = () => show(firstBackward);
byId("to-forward").style.flexGrow = firstBackward - 0.5;
byId("to-backward").style.flexGrow = steps.length - firstBackward - 0.5;
addEventListener("keydown", (event) => {
  const target = { ArrowLeft: now - 1, ArrowRight: now + 1, Home: 0, End: steps.length }[event.key];
  if (target === undefined || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  show(target);
});
addEventListener("resize", fit);
show(0);
fit();
