// Runs in the browser. All markup comes ready and escaped from the page's maker; this only puts it in place.
const REFRESH_MS = 1000;

const isLive = document.body.hasAttribute("data-live");
const dialog = document.querySelector("dialog");
const panel = document.getElementById("panel");
let shown = null;

const rows = () => [...document.querySelectorAll("li:not([hidden]) > .row")];
const rowOf = (id) => document.querySelector(`.row[data-task="${CSS.escape(id)}"]`);

async function load(path) {
  const response = await fetch(path);
  if (!response.ok) throw new Error(await response.text());
  const template = document.createElement("template");
  template.innerHTML = await response.text();
  return template.content.firstElementChild;
}

/** Changes only what differs, so that focus, selection, scrolling and open folds stay. */
function patch(node, next) {
  if (node.isEqualNode(next)) return;
  if (node.nodeName !== next.nodeName) return node.replaceWith(next);
  if (node.nodeType !== Node.ELEMENT_NODE) return void (node.data = next.data);
  for (const name of new Set([...node.getAttributeNames(), ...next.getAttributeNames()])) {
    const value = next.getAttribute(name);
    if (name === "open" || value === node.getAttribute(name)) continue;
    if (value === null) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
  const [children, nextChildren] = [[...node.childNodes], [...next.childNodes]];
  for (const extra of children.slice(nextChildren.length)) extra.remove();
  nextChildren.forEach((child, index) => (children[index] ? patch(children[index], child) : node.append(child)));
}

function filter() {
  const words = document.getElementById("filter").value.toLowerCase().split(/\s+/).filter(Boolean);
  for (const item of document.querySelectorAll("[data-words]"))
    item.hidden = !words.every((word) => item.dataset.words.includes(word));
}

async function show(id) {
  const row = rowOf(id);
  if (!row) return;
  const isNew = shown?.id !== id;
  const request = (shown = { id, version: row.dataset.version });
  const content = isLive
    ? await load(`task/${encodeURIComponent(id)}`)
    : document.getElementById(`task:${id}`).content.firstElementChild.cloneNode(true);
  if (shown !== request) return;
  if (isNew || !panel.firstChild) panel.replaceChildren(content);
  else patch(panel.firstChild, content);
  if (!dialog.open) dialog.showModal();
  if (isNew) dialog.scrollTop = 0;
  history.replaceState(null, "", `#${id}`);
}

const setOffline = (isOffline) => (document.getElementById("offline").hidden = !isOffline);

function open(id) {
  show(id).catch(() => {
    shown = null;
    setOffline(true);
  });
}

async function refresh() {
  const next = await load("overview");
  // Rows are matched by their place, and a new task can take the place of the one that has the focus.
  const focused = document.activeElement.closest(".row")?.dataset.task;
  patch(document.querySelector("main"), next);
  filter();
  if (focused && document.activeElement.dataset.task !== focused) rowOf(focused)?.focus({ preventScroll: true });
  document.title = next.dataset.title;
  if (shown && shown.version !== rowOf(shown.id)?.dataset.version) await show(shown.id);
}

document.addEventListener("click", ({ target }) => {
  const id = target.closest("[data-task]")?.dataset.task;
  if (id) open(id);
  else if (target === dialog) dialog.close();
});
document.addEventListener("input", filter);
document.addEventListener("keydown", (event) => {
  if (dialog.open || event.altKey || event.ctrlKey || event.metaKey) return;
  const search = document.getElementById("filter");
  const isInList = event.target === search || event.target.matches(".row");
  const step = isInList && { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (step) rows()[rows().indexOf(event.target) + step]?.focus();
  else if (event.key === "/" && event.target !== search) search.focus();
  else return;
  event.preventDefault();
});
dialog.addEventListener("close", () => {
  if (shown) rowOf(shown.id)?.focus({ preventScroll: true });
  shown = null;
  history.replaceState(null, "", location.pathname);
});
window.addEventListener("hashchange", () => open(location.hash.slice(1)));
open(location.hash.slice(1));

while (isLive) {
  await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
  if (document.hidden) continue;
  await refresh().then(
    () => setOffline(false),
    () => setOffline(true),
  );
}
