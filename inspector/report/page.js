// Draws the flame graph and the groups. Text from the target only ever goes into textContent.
"use strict";

const ROW_HEIGHT = 22;
const NARROWEST_SHARE = 0.001;
const GROUPS_AT_ONCE = 50;

const byId = (id) => document.getElementById(id);
const { frames, groups, leftOut } = JSON.parse(byId("data").textContent);
const total = groups.reduce((sum, group) => sum + group.count, leftOut);

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

const chains = (count) => `${count.toLocaleString("en")} chain${count === 1 ? "" : "s"}`;
const share = (count) => `${((100 * count) / total).toFixed(1)}%`;
const labelOf = (frame) => (frame.label ? `[${frame.label}]` : "");
const titleOf = (frame) => [frame.name, labelOf(frame), frame.place].filter(Boolean).join(" ");

function buildTree() {
  const top = { frame: { name: "all chains" }, count: total, depth: 0, children: new Map() };
  for (const group of groups) {
    let node = top;
    for (const index of group.frames) {
      if (!node.children.has(index)) {
        const child = { frame: frames[index], count: 0, depth: node.depth + 1, parent: node };
        node.children.set(index, { ...child, children: new Map() });
      }
      node = node.children.get(index);
      node.count += group.count;
    }
    group.node = node;
  }
  return top;
}

const root = buildTree();
const view = { zoomed: root, query: "", shown: GROUPS_AT_ONCE };

function colourOf(frame) {
  if (!frame.place && !frame.label) return "hsl(210 12% 82%)";
  if (frame.label === "running") return "hsl(140 50% 70%)";
  let hash = 0;
  for (const character of frame.name) hash = (hash * 31 + character.codePointAt(0)) % 997;
  return `hsl(${15 + (hash % 40)} 90% ${68 + (hash % 3) * 4}%)`;
}

function boxFor(node, left, width) {
  const box = element("button", view.query && !node.frame.matches ? "dimmed" : "");
  const about = `${titleOf(node.frame)}: ${chains(node.count)}, ${share(node.count)}`;
  box.textContent = width > 0.02 ? titleOf(node.frame) : "";
  box.title = about;
  Object.assign(box.style, {
    left: `${100 * left}%`,
    width: `${100 * width}%`,
    top: `${node.depth * ROW_HEIGHT}px`,
    background: colourOf(node.frame),
  });
  box.onmouseenter = box.onfocus = () => (byId("hint").textContent = about);
  box.onclick = () => update({ zoomed: node });
  return box;
}

function drawFlame() {
  const boxes = document.createDocumentFragment();
  let depth = 0;
  const draw = (node, left) => {
    const width = node.count / view.zoomed.count;
    if (width < NARROWEST_SHARE) return;
    boxes.append(boxFor(node, left, width));
    depth = Math.max(depth, node.depth);
    for (const child of [...node.children.values()].sort((a, b) => b.count - a.count)) {
      draw(child, left);
      left += child.count / view.zoomed.count;
    }
  };
  for (let outer = view.zoomed.parent; outer; outer = outer.parent) {
    boxes.prepend(boxFor(outer, 0, 1));
  }
  if (total > 0) draw(view.zoomed, 0);
  byId("flame").replaceChildren(boxes);
  byId("flame").style.height = `${total > 0 ? (depth + 1) * ROW_HEIGHT : 0}px`;
  byId("hint").textContent =
    total > 0
      ? "Each box awaits those below it, and its width is their number. Click one to zoom in."
      : "No coroutine is suspended or running.";
}

const nameParts = (frame) => [
  element("span", "function", frame.name),
  " ",
  element("span", "label", labelOf(frame)),
];

function frameRow(frame, first) {
  const place = element("td", "place", frame.place);
  place.title = frame.path ?? "";
  return element(
    "tr",
    "",
    element("td", "faint", frame.span > 1 ? `#${first}-${first + frame.span - 1}` : `#${first}`),
    element("td", "", ...nameParts(frame)),
    place,
    element("td", "source", frame.source),
  );
}

function groupBody(group) {
  let next = 0;
  const rows = group.frames
    .map((index) => frames[index])
    .reverse()
    .map((frame) => frameRow(frame, (next += frame.span) - frame.span));
  return [
    element("table", "frames", ...rows),
    element("p", "faint", "For one of them: ", element("code", "", `coro bt ${group.example}`)),
    ...(group.values ? [element("pre", "", group.values)] : []),
  ];
}

function groupItem(group, rank) {
  const all = group.frames.map((index) => frames[index]);
  const own = all.some((frame) => !frame.library) ? all.filter((frame) => !frame.library) : all;
  const inner = own.at(-1);
  const notes = [share(group.count)];
  if (inner !== all.at(-1)) notes.push(`in ${all.at(-1).name}`);
  if (own.length > 1) notes.push(`under ${own[0].name}`);
  if (group.inferred) notes.push(`state of ${group.inferred} inferred`);
  const summary = element(
    "summary",
    "",
    element("span", "count", group.count.toLocaleString("en")),
    " ",
    ...nameParts(inner),
    " ",
    element("span", "place", inner.place),
    element("span", "faint", ` ${notes.join(", ")}`),
  );
  const item = element("details", "group", summary);
  const fill = () => item.children.length === 1 && item.append(...groupBody(group));
  item.ontoggle = fill;
  item.open = rank < 5;
  if (item.open) fill();
  return item;
}

function isInView(group) {
  let node = group.node;
  while (node.depth > view.zoomed.depth) node = node.parent;
  return node === view.zoomed && group.frames.some((index) => frames[index].matches);
}

function drawGroups() {
  const matching = groups.filter(isInView);
  const count = matching.reduce((sum, group) => sum + group.count, 0);
  byId("groups").replaceChildren(...matching.slice(0, view.shown).map(groupItem));
  byId("more").hidden = matching.length <= view.shown;
  byId("status").textContent =
    `${chains(count)} in ${matching.length} of ${groups.length} groups` +
    (leftOut ? `; ${chains(leftOut)} in rarer groups are not on this page` : "");
}

function update(changes) {
  Object.assign(view, { shown: GROUPS_AT_ONCE }, changes);
  for (const frame of frames) {
    const text = `${titleOf(frame)} ${frame.path ?? ""} ${frame.source}`;
    frame.matches = text.toLowerCase().includes(view.query);
  }
  byId("reset").hidden = view.zoomed === root;
  drawFlame();
  drawGroups();
}

byId("search").oninput = (event) => update({ query: event.target.value.trim().toLowerCase() });
byId("reset").onclick = () => update({ zoomed: root });
byId("more").onclick = () => update({ shown: view.shown + 4 * GROUPS_AT_ONCE });
update({});
