// Moving between the steps.

const panel = byId("panel");
const steps = [...panel.querySelectorAll("article")];
const hasAddress = location.protocol !== "about:"; // a notebook's frame has none
const stepIn = (link) => Number(/^#step-(\d+)$/.exec(link)?.[1] ?? 0);
let now = 0;

function show(index) {
  steps[now].hidden = true;
  now = Math.max(0, Math.min(index, steps.length - 1));
  drawArrays(steps[now]);
  steps[now].hidden = false;
  panel.scrollTop = 0;
  document.body.className = steps[now].className;
  byId("slider").value = now;
  Object.assign(byId("counter"), { textContent: `${now} / ${steps.length - 1}`, href: `#step-${now}` });
  byId("previous").ariaDisabled = now === 0;
  byId("next").ariaDisabled = now === steps.length - 1;
  light(now);
  if (hasAddress) history.replaceState(null, "", `#step-${now}`);
}

// A node leads to its own step in this pass. An input has none, so it leads to where it is used.
for (const [id, card] of Object.entries(cards)) {
  byId(id).onclick = () => {
    const backward = document.body.className === "backward" ? [...card.backward, ...card.usedBackward] : [];
    show([...backward, ...card.forward, ...card.usedForward][0]);
  };
}

byId("slider").oninput = (event) => show(Number(event.target.value));
byId("previous").onclick = () => show(now - 1);
byId("next").onclick = () => show(now + 1);
addEventListener("hashchange", () => show(stepIn(location.hash)));
addEventListener("click", (event) => {
  const link = event.target.closest("a");
  if (!link || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  show(stepIn(link.getAttribute("href")));
});
addEventListener("keydown", (event) => {
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  const page = 0.85 * panel.clientHeight;
  const step = { ArrowLeft: now - 1, ArrowRight: now + 1, Home: 0, End: steps.length }[event.key];
  const scroll = { ArrowDown: 60, ArrowUp: -60, PageDown: page, PageUp: -page }[event.key];
  if (step !== undefined) show(step);
  else if (scroll !== undefined) panel.scrollBy(0, scroll);
  else return;
  event.preventDefault();
});

// On paper there is the whole picture, with every edge's number, and then every step.
addEventListener("beforeprint", () => {
  steps.forEach(drawArrays);
  for (const part of svg.querySelectorAll(".node, .edge")) part.classList.remove("later", "current", "waiting");
  for (const edge of svg.querySelectorAll(".edge")) edge.classList.add("reached");
});
addEventListener("afterprint", () => light(now));
show(stepIn(location.hash));
