// All that a test wants to know about the step on the screen.
() => {
  const all = (selector, root) => [...root.querySelectorAll(selector)];
  const words = (element) => element?.textContent.replace(/\s+/g, " ").trim();
  const read = (figure) => figure && {
    caption: words(figure.querySelector("b")),
    exact: all("[data-flat]", figure).sort((a, b) => a.dataset.flat - b.dataset.flat).map((x) => x.title),
    norm: words(figure.querySelector(".norm")) ?? null,
  };
  const box = (element) => element.getBoundingClientRect();
  const across = (inner, outer) =>
    box(inner).left >= box(outer).left - 1 && box(inner).right <= box(outer).right + 1;
  const within = (inner, outer) =>
    across(inner, outer) && box(inner).top >= box(outer).top && box(inner).bottom <= box(outer).bottom;
  const [step, panel, graph] = ["article:not([hidden])", "#panel", "#graph"].map((x) => document.querySelector(x));
  return {
    phase: words(step.querySelector(".phase")),
    label: step.querySelector("h2").firstChild.textContent,
    text: step.innerText.replace(/\s+/g, " "),
    lit: all(".node.current", graph).filter((node) => within(node, graph)).length,
    badges: all(".badge", graph).filter((badge) => within(badge, graph)).map(words),
    total: read(step.querySelector(".total")),
    parts: all(".part", step).map(read),
    updated: all(".updated", step).map(read),
    links: all(".link", step).map((link) => ({
      formula: words(link.querySelector(".formula div, .formula:not(:has(div))")),
      used: Object.fromEntries(all(".used", link).map(read).map((x) => [x.caption, x.exact])),
      entry: words(link.querySelector(".entry")),
      rule: words(link.querySelector(".rule")),
      incoming: read(link.querySelector(".incoming")),
      local: read(link.querySelector(".local")),
      outgoing: read(link.querySelector(".outgoing")),
    })),
    cut: [
      ...[document.documentElement, panel].filter((x) => x.scrollWidth > x.clientWidth),
      ...all("[data-flat], canvas", step).filter((x) => !across(x, x.closest("figure"))),
      ...all(".worked table", step).filter((x) => !across(x, x.parentElement)),
    ].length,
  };
}
