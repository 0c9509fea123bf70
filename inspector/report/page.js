// Draws the flame graph and the groups, and searches the page. Text from the target only ever goes
// into text nodes.
"use strict";

const ROW_HEIGHT = 22;
const CHARACTER_WIDTH = 7.5;
const NARROWEST_BOX = 6; // pixels; narrower ones share a box
const GROUPS_AT_ONCE = 50;
const OPEN_GROUPS = 5;
const TASKS_AT_ONCE = 20;

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const { frames, groups, leftOut, tasks } = data;
const total = groups.reduce((sum, group) => sum + group.count, leftOut);

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

const number = (count) => count.toLocaleString("en");
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
const chains = (count) => counted(count, "chain");
const share = (count) => (count < total / 2000 ? "under 0.1%" : `${((100 * count) / total).toFixed(1)}%`);
const labelOf = (frame) => (frame.label ? `[${frame.label}]` : "");
const titleOf = (frame) => [frame.name, labelOf(frame), frame.place].filter(Boolean).join(" ");
const sumOf = (items) => items.reduce((sum, item) => sum + item.count, 0);
const commandFor = (address) => element("code", "command", `coro bt ${address}${data.targetOptions}`);

const nodes = [];

function addNode(frame, parent) {
  const depth = parent ? parent.depth + 1 : 0;
  nodes.push({ id: nodes.length, frame, parent, depth, count: 0, children: new Map() });
  return nodes.at(-1);
}

const root = addNode({ name: "all chains" });
root.count = total;
for (const group of groups) {
  group.node = root;
  for (const index of group.frames) {
    const { children } = group.node;
    if (!children.has(index)) children.set(index, addNode(frames[index], group.node));
    group.node = children.get(index);
    group.node.count += group.count;
  }
}

// The graph shows the children of `zoomed`, less the `skipped` widest. It is kept in the browser's
// history, so that it is the same after Back or a reload.
const page = `${total} ${groups[0]?.example} ${nodes.length}`; // the file may have been written anew
const view = { page, zoomed: 0, skipped: 0, typed: "", shown: GROUPS_AT_ONCE, opened: {} };
if (history.state?.page === page) Object.assign(view, history.state);
let query = "";
const holdsQuery = (text) => text.toLowerCase().includes(query);

function childrenOf(node) {
  const all = [...node.children.values()].sort((a, b) => b.count - a.count);
  return node.id === view.zoomed ? all.slice(view.skipped) : all;
}

function colourOf(frame) {
  if (!frame.place && !frame.label) return "hsl(210 12% 82%)";
  if (frame.label === "running") return "hsl(140 50% 70%)";
  let hash = 0;
  for (const character of frame.name) hash = (hash * 31 + character.codePointAt(0)) % 997;
  return `hsl(${15 + (hash % 40)} 90% ${68 + (hash % 3) * 4}%)`;
}

function boxFor({ frame, count, depth, id }, left, width, skipped = 0) {
  const box = element("button", query && !frame.matches ? "dimmed" : "");
  const about = `${titleOf(frame)}: ${chains(count)}, ${share(count)}`;
  // A count that is cut short would read as another.
  const hasRoom = width * byId("flame").clientWidth > CHARACTER_WIDTH * (number(count).length + 2);
  if (hasRoom) box.append(element("b", "", number(count)), ` ${titleOf(frame)}`);
  box.title = box.ariaLabel = about;
  box.dataset.node = id;
  Object.assign(box.style, {
    left: `min(${100 * left}%, 100% - ${NARROWEST_BOX}px)`,
    width: `max(${100 * width}%, ${NARROWEST_BOX}px)`,
    top: `${depth * ROW_HEIGHT}px`,
    background: colourOf(frame),
  });
  box.onmouseenter = box.onfocus = () => (byId("hint").textContent = about);
  box.onclick = () => zoom(id, skipped);
  return box;
}

const matchesBelow = (node) => node.frame.matches || [...node.children.values()].some(matchesBelow);

function drawFlame() {
  const flame = byId("flame");
  const zoomed = nodes[view.zoomed];
  const whole = view.skipped ? sumOf(childrenOf(zoomed)) : zoomed.count;
  const least = (whole * NARROWEST_BOX) / flame.clientWidth;
  const boxes = [];
  let depth = 0;
  let merged = 0;
  const drawChildren = (node, left) => {
    const children = childrenOf(node);
    // Zooming must get somewhere, even among thousands of equal boxes.
    const isFirst = (at) => at === 0 && node === zoomed;
    const wide = children.filter((child, at) => child.count >= least || isFirst(at));
    const narrow = children.slice(wide.length);
    for (const child of narrow.length === 1 ? children : wide) {
      boxes.push(boxFor(child, left, child.count / whole));
      drawChildren(child, left);
      left += child.count / whole;
    }
    if (narrow.length > 1) {
      const frame = { name: `in ${narrow.length} narrow boxes`, matches: narrow.some(matchesBelow) };
      const rest = { frame, count: sumOf(narrow), depth: node.depth + 1, id: node.id };
      boxes.push(boxFor(rest, left, rest.count / whole, node.children.size - narrow.length));
      merged += narrow.length;
    }
    if (children.length > 0) depth = Math.max(depth, node.depth + 1);
  };
  if (total > 0) {
    for (let outer = zoomed; outer; outer = outer.parent) boxes.unshift(boxFor(outer, 0, 1));
    depth = zoomed.depth;
    drawChildren(zoomed, 0);
  }
  const focused = flame.contains(document.activeElement) && document.activeElement.dataset.node;
  flame.replaceChildren(...boxes);
  flame.style.height = `${total > 0 ? (depth + 1) * ROW_HEIGHT : 0}px`;
  if (focused) boxOf(focused)?.focus({ preventScroll: true });
  byId("narrow").textContent = merged
    ? `${number(merged)} boxes are too narrow to draw. Grey ones at the right stand for them: click one to see them.`
    : "";
}

const boxOf = (id) => byId("flame").querySelector(`[data-node="${id}"]`);

const nameParts = (frame) => [
  element("span", frame.library ? "faint" : "function", frame.name),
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

function indentLines(pre) {
  const lines = pre.textContent.replace(/\n$/, "").split("\n");
  pre.replaceChildren(
    ...lines.map((line) => {
      const span = element("span", "", `${line}\n`);
      span.style.setProperty("--indent", line.search(/\S|$/));
      return span;
    }),
  );
  return pre;
}

function groupBody(group) {
  let next = 0;
  const rows = group.frames
    .map((index) => frames[index])
    .reverse()
    .map((frame) => frameRow(frame, (next += frame.span) - frame.span));
  return [
    element("table", "frames", element("tbody", "", ...rows)),
    element("p", "faint", "For one of them: ", commandFor(group.example)),
    ...(group.values ? [indentLines(element("pre", "", group.values))] : []),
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
    element("span", "count", number(group.count)),
    " ",
    ...nameParts(inner),
    " ",
    element("span", "place", inner.place),
    element("span", "faint", ` ${notes.join(", ")}`),
  );
  const item = element("details", "group", summary);
  const fill = () => {
    if (item.children.length > 1) return;
    const body = groupBody(group);
    item.append(...body);
    body.forEach(highlight);
  };
  // What the reader opened or closed stays so.
  summary.onclick = () => {
    view.opened[group.example] = !item.open;
    remember();
  };
  highlight(summary);
  item.ontoggle = fill;
  item.open = view.opened[group.example] ?? rank < OPEN_GROUPS;
  if (item.open) fill();
  return item;
}

function isInView(group, zoomedChildren) {
  const zoomed = nodes[view.zoomed];
  let node = group.node;
  while (node.depth > zoomed.depth + 1) node = node.parent;
  const isUnder = node === zoomed ? !view.skipped : zoomedChildren.has(node);
  return isUnder && (group.frames.some((at) => frames[at].matches) || holdsQuery(group.values ?? ""));
}

function drawGroups() {
  const zoomedChildren = new Set(childrenOf(nodes[view.zoomed]));
  const matching = groups.filter((group) => isInView(group, zoomedChildren));
  byId("groups").replaceChildren(...matching.slice(0, view.shown).map(groupItem));
  byId("more").hidden = matching.length <= view.shown;
  return `${chains(sumOf(matching))} in ${number(matching.length)} of ${counted(groups.length, "group")}`;
}

function drawTasks() {
  const matching = query ? tasks.filter((task) => holdsQuery(task.name)) : [];
  const rows = matching.slice(0, TASKS_AT_ONCE).map((task) => {
    const name = element("span", "function", task.name);
    highlight(name);
    return element("p", "", name, ` in ${task.at}: `, commandFor(task.address));
  });
  if (matching.length > rows.length) {
    rows.push(element("p", "faint", `And ${number(matching.length - rows.length)} more.`));
  }
  byId("tasks").hidden = matching.length === 0;
  byId("task-rows").replaceChildren(...rows);
  return matching.length;
}

// Marks the query wherever it shows under an element, and returns how often.
function highlight(top) {
  for (const mark of top.querySelectorAll("mark")) mark.replaceWith(mark.textContent);
  top.normalize();
  const texts = [];
  const walker = document.createTreeWalker(top, NodeFilter.SHOW_TEXT);
  while (query && walker.nextNode()) texts.push(walker.currentNode);
  let count = 0;
  const pattern = new RegExp(`(${query.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")})`, "i");
  for (const text of texts.filter((each) => !each.parentElement.closest("h2, .command"))) {
    const parts = text.data.split(pattern);
    count += parts.length >> 1;
    if (parts.length > 1) text.replaceWith(...parts.map((part, at) => (at % 2 ? element("mark", "", part) : part)));
  }
  return count;
}

function searchSection(id, name) {
  const section = byId(id);
  const count = section ? highlight(section) : 0;
  const marks = [...(section?.querySelectorAll("mark") ?? [])];
  if (marks.length > 0 && !marks.some((mark) => mark.checkVisibility())) marks[0].closest("details").open = true;
  return count ? `${number(count)} in ${name}` : "";
}

const remember = () => history.replaceState(view, "");

function update(changes) {
  Object.assign(view, changes);
  query = view.typed.trim().toLowerCase();
  for (const frame of frames) frame.matches = holdsQuery(`${titleOf(frame)}\n${frame.source}`);
  byId("reset").hidden = view.zoomed === 0 && view.skipped === 0;
  drawFlame();
  const taskCount = drawTasks();
  const found = [
    searchSection("crash", "the crash"),
    searchSection("findings", "the findings"),
    taskCount ? counted(taskCount, "task") : "",
    drawGroups(),
    searchSection("idle", "frames that do not wait"),
    query && data.tasksLeftOut ? `${counted(data.tasksLeftOut, "task")} not searched` : "",
    leftOut ? `${chains(leftOut)} in rarer groups are not on this page` : "",
  ];
  byId("status").textContent = found.filter(Boolean).join("; ");
  remember();
}

const zoom = (zoomed, skipped) => update({ zoomed, skipped, shown: GROUPS_AT_ONCE });

byId("search").value = view.typed;
byId("search").oninput = (event) => update({ typed: event.target.value, shown: GROUPS_AT_ONCE });
byId("reset").onclick = () => {
  const from = view.zoomed;
  zoom(0, 0);
  (boxOf(from) ?? boxOf(0)).focus({ preventScroll: true });
};
byId("more").onclick = () => update({ shown: view.shown + 4 * GROUPS_AT_ONCE });
window.onresize = drawFlame;
document.querySelectorAll("pre").forEach(indentLines);
update({});
