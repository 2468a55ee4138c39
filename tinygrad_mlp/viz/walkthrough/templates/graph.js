// The picture: what is lit at each step, and zooming and dragging.

const { cards, arrows } = JSON.parse(byId("timeline").textContent);
const pane = byId("graph");
const svg = pane.querySelector("svg");
const whole = (({ width, height }) => ({ width, height }))(svg.viewBox.baseVal);
const drawing = svg.querySelector(".graph");
const MARGIN = 24; // room for a badge, in the picture's units
const READABLE = 0.75; // the smallest scale at which the picture starts

// Graphviz writes an edge as its line, then its arrowhead, then its label.
for (const [id, { head }] of Object.entries(arrows)) {
  const [title, ...parts] = byId(id).children;
  parts.forEach((part, index) => part.classList.add(index < 2 ? "line" : "carried"));
  byId(id).classList.toggle("flipped", title.textContent.startsWith(`${head}-`));
}
for (const title of svg.querySelectorAll("title")) title.remove();

function badge(id, text) {
  const shape = (tag, attributes) => {
    const element = document.createElementNS(svg.namespaceURI, tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    return element;
  };
  const [box, width] = [byId(id).getBBox(), 10 + 5.2 * text.length];
  const group = shape("g", { class: "badge", transform: `translate(${box.x - 14} ${box.y - 13})` });
  const label = shape("text", { x: 5, y: 11.5, textLength: width - 10, lengthAdjust: "spacingAndGlyphs" });
  label.textContent = text;
  group.append(shape("rect", { width, height: 16, rx: 8 }), label);
  drawing.append(group);
}

function light(now) {
  const isForwardMode = document.body.dataset.mode === "forward";
  const isNow = ({ forward, backward }) => forward.includes(now) || backward.includes(now);
  for (const old of svg.querySelectorAll(".badge")) old.remove();
  for (const [id, card] of Object.entries(cards)) {
    const { classList } = byId(id);
    classList.toggle("later", now > 0 && card.forward[0] > now);
    classList.toggle("current", isNow(card));
    classList.toggle("broken", card.broken.length > 0);
    classList.remove("waiting");
    for (const { arrivals, turn } of card.sums) {
      const count = arrivals.filter((step) => step <= now).length;
      if (!count || now > turn) continue;
      if (count < arrivals.length) classList.add("waiting");
      badge(id, `${count < arrivals.length ? "waiting:" : "has"} ${count} of ${arrivals.length}`);
    }
  }
  for (const [id, arrow] of Object.entries(arrows)) {
    const { classList } = byId(id);
    classList.toggle("later", now > 0 && arrow.forward[0] > now);
    classList.toggle("current", isNow(arrow));
    // An edge into a folded module may carry several contributions. Its label is their sum.
    classList.toggle("reached", (isForwardMode ? arrow.forward[0] : arrow.backward.at(-1)) <= now);
  }
  follow();
}

// The view: which point of the picture is in the middle of the pane, and how large it is drawn.

const view = { x: 0, y: 0, scale: 1, isChosen: false };
const scaleToFit = (margin = MARGIN) =>
  Math.min(pane.clientWidth / (whole.width + 2 * margin), pane.clientHeight / (whole.height + margin), 1.6);

function look(x, y, scale = view.scale) {
  const [width, height] = [pane.clientWidth / scale, pane.clientHeight / scale];
  const within = (at, length) => Math.max(0, Math.min(at, length));
  Object.assign(view, { x: within(x, whole.width), y: within(y, whole.height), scale });
  if (width && height) svg.setAttribute("viewBox", [view.x - width / 2, view.y - height / 2, width, height]);
}

// Keeps the current node in sight, and its neighbours too if they are near enough.
function follow() {
  if (!pane.clientWidth || !pane.clientHeight) return;
  const { e: left, f: top } = drawing.transform.baseVal.consolidate().matrix;
  const around = (ids) => {
    const boxes = ids.map((id) => byId(id).getBBox());
    const range = (start, length, shift) => [
      Math.min(...boxes.map((box) => box[start])) + shift - MARGIN,
      Math.max(...boxes.map((box) => box[start] + box[length])) + shift + MARGIN,
    ];
    return [range("x", "width", left), range("y", "height", top)];
  };
  const scaleFor = ([[x0, x1], [y0, y1]]) => Math.min(pane.clientWidth / (x1 - x0), pane.clientHeight / (y1 - y0));
  const usual = scaleToFit() >= READABLE ? scaleToFit() : Math.max(READABLE, Math.min(1, pane.clientWidth / (whole.width + MARGIN)));
  const current = svg.querySelector(".node.current")?.id;
  const centre = current ?? Object.keys(cards).at(document.body.classList.contains("backward") || !Number(byId("slider").value) ? 0 : -1);
  const near = around([centre, ...[...svg.querySelectorAll(".edge.current")].map((edge) => arrows[edge.id].tail)]);
  const area = scaleFor(near) >= (view.isChosen ? view.scale : 0.6) ? near : around([centre]);
  const scale = view.isChosen ? view.scale : Math.min(usual, scaleFor(area));
  const middle = ([from, to], length, room) =>
    room >= length + MARGIN ? length / 2
      : Math.max(room / 2 - MARGIN, Math.min((from + to) / 2, length + MARGIN - room / 2));
  look(middle(area[0], whole.width, pane.clientWidth / scale), middle(area[1], whole.height, pane.clientHeight / scale), scale);
}

// Zooms about a point of the screen, which stays where it is.
function zoom(times, point) {
  const box = pane.getBoundingClientRect();
  const [dx, dy] = point ? [point.x - box.x - box.width / 2, point.y - box.y - box.height / 2] : [0, 0];
  const scale = Math.max(scaleToFit() / 2, Math.min(view.scale * times, 4));
  const shift = 1 / view.scale - 1 / scale;
  view.isChosen = true;
  look(view.x + dx * shift, view.y + dy * shift, scale);
}

const pointers = new Map();
let dragged = 0; // pixels since the pointer went down. A drag is no click.

pane.onpointerdown = ({ pointerId, clientX: x, clientY: y, button }) => {
  if (!pointers.size) dragged = 0;
  if (button === 0) pointers.set(pointerId, { x, y });
};
addEventListener("pointermove", ({ pointerId, clientX: x, clientY: y }) => {
  const before = pointers.get(pointerId);
  if (!before) return;
  pointers.set(pointerId, { x, y });
  dragged += Math.hypot(x - before.x, y - before.y);
  const other = [...pointers].find(([id]) => id !== pointerId)?.[1];
  const distance = (point) => Math.hypot(point.x - other.x, point.y - other.y) || 1;
  if (other) zoom(distance({ x, y }) / distance(before), other);
  else look(view.x - (x - before.x) / view.scale, view.y - (y - before.y) / view.scale);
});
for (const end of ["pointerup", "pointercancel"]) addEventListener(end, (event) => pointers.delete(event.pointerId));
pane.addEventListener("click", (event) => dragged > 8 && event.stopPropagation(), { capture: true });
pane.addEventListener("wheel", (event) => {
  event.preventDefault();
  zoom(Math.exp(-Math.max(-100, Math.min(event.deltaY, 100)) / 400), { x: event.clientX, y: event.clientY });
}, { passive: false });
byId("zoom-in").onclick = () => zoom(1.4);
byId("zoom-out").onclick = () => zoom(1 / 1.4);
byId("fit").onclick = () => {
  view.isChosen = true;
  look(whole.width / 2, whole.height / 2, scaleToFit());
};
addEventListener("resize", follow);
addEventListener("beforeprint", () => svg.setAttribute("viewBox", [0, 0, whole.width, whole.height]));
