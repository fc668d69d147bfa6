// Runs in the browser. All markup comes ready and escaped from the page's maker; this only puts it in place.
const REFRESH_MS = 1000;

const isLive = document.body.hasAttribute("data-live");
const dialog = document.querySelector("dialog");
const panel = document.getElementById("panel");
/** The task whose panel is open. */
let shown = null;

const search = () => document.getElementById("filter");
const rows = () => [...document.querySelectorAll("li:not([hidden]) > .row")];
const rowOf = (id) => document.querySelector(`.row[data-task="${CSS.escape(id)}"]`);
const keyOf = (node) => node.id || node.dataset?.key;

const clock = new Intl.DateTimeFormat([], { timeStyle: "long" });
const calendar = new Intl.DateTimeFormat([], { dateStyle: "medium", timeStyle: "long" });

function inLocalTime(root) {
  for (const time of root.querySelectorAll("time")) {
    const at = new Date(time.dateTime);
    if (at.getTime()) time.textContent = ("dated" in time.dataset ? calendar : clock).format(at);
  }
  return root;
}

async function load(path) {
  const response = await fetch(path).catch(() => null);
  if (!response) throw new Error("This page has lost orchestrate watch --web, and shows the run as it last saw it.");
  if (!response.ok) throw new Error(await response.text());
  const template = document.createElement("template");
  template.innerHTML = await response.text();
  return inLocalTime(template.content.firstElementChild);
}

/** Changes only what differs, so that focus, selection, scrolling and open folds stay. */
function patch(node, next) {
  if (node.isEqualNode(next)) return;
  if (node.nodeType !== Node.ELEMENT_NODE) return patchText(node, next.data);
  for (const name of new Set([...node.getAttributeNames(), ...next.getAttributeNames()])) {
    const value = next.getAttribute(name);
    if (name === "open" || name === "hidden" || value === node.getAttribute(name)) continue;
    if (value === null) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
  // A child with a key is matched by that, and any other by its place among those of its kind.
  const kindOf = (child) => `${child.nodeName} ${keyOf(child) ?? ""}`;
  const spare = Map.groupBy([...node.childNodes].toReversed(), kindOf);
  const pairs = [...next.childNodes].map((child) => [spare.get(kindOf(child))?.pop(), child]);
  for (const extra of [...spare.values()].flat()) extra.remove();
  let place = node.firstChild;
  for (const [old, child] of pairs) {
    // Moving an element would lose its focus and scrolling, so the white space before it moves instead.
    while (old?.nodeType === Node.ELEMENT_NODE && place?.nodeType === Node.TEXT_NODE) place = place.nextSibling;
    if (old === place) place = place.nextSibling;
    else node.insertBefore(old ?? child, place);
    if (old) patch(old, child);
  }
}

/** A log grows at its end, which must not undo a selection in it. */
function patchText(node, text) {
  if (text.startsWith(node.data)) node.appendData(text.slice(node.data.length));
  else node.data = text;
}

/** Patches `root`, and scrolls so that what the reader was looking at stays where it is. */
function patchInPlace(root, next, scroller) {
  const seen = [...root.querySelectorAll("[id], [data-key]")]
    .filter((element) => element.checkVisibility() && !element.closest(".chart > *, .scroll > *"))
    .map((element) => ({ element, box: element.getBoundingClientRect() }))
    .filter(({ box }) => box.bottom > 0 && box.top < innerHeight);
  // First the innermost that reaches the window's middle, then any other.
  const anchors = [...seen.filter(({ box }) => box.top <= innerHeight / 2).toReversed(), ...seen];
  const isAtTop = scroller.scrollTop === 0;
  patch(root, next);
  const anchor = anchors.find(({ element }) => element.isConnected);
  if (anchor && !isAtTop) scroller.scrollTop += anchor.element.getBoundingClientRect().top - anchor.box.top;
}

/** A task's exact name singles it out. Else each word must be in its name, or begin its type or its state. */
function filter() {
  const query = search().value.trim().toLowerCase();
  const items = [...document.querySelectorAll("[data-words]")];
  const named = items.filter(({ dataset }) => dataset.name === query);
  const fits = ({ dataset: { name, words } }) =>
    query.split(/\s+/).every((word) => name.includes(word) || ` ${words}`.includes(` ${word}`));
  for (const item of items) item.hidden = named.length > 0 ? !named.includes(item) : !fits(item);
}

/** If the row has left the list, the one that took its place gets the focus, or else the filter. */
function focusNear(id) {
  const row = rowOf(id);
  const follows = (other) => other === row || row?.compareDocumentPosition(other) & Node.DOCUMENT_POSITION_FOLLOWING;
  (rows().find(follows) ?? rows().at(-1) ?? search()).focus({ preventScroll: true });
}

const panelOf = (id) =>
  isLive
    ? load(`task/${encodeURIComponent(id)}`)
    : inLocalTime(document.getElementById(`task:${id}`).content.firstElementChild.cloneNode(true));

/** The address says what is open: `#task`, or `#task/file` for that file's diff. So Back and links work. */
async function route() {
  const { hash } = location;
  const [id, file] = hash.slice(1).split("/").map(decodeURIComponent);
  if (!rowOf(id)) return dialog.close();
  const content = await panelOf(id);
  if (hash !== location.hash) return;
  shown = id;
  panel.replaceChildren(content);
  if (!dialog.open) dialog.showModal();
  dialog.focus();
  dialog.scrollTop = 0;
  const diff = file && panel.querySelector(`[data-file="${CSS.escape(file)}"]`);
  for (let fold = diff?.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
  diff?.scrollIntoView();
}

function report(error) {
  const banner = document.getElementById("offline");
  banner.hidden = !error;
  if (error && banner.textContent !== error.message) banner.textContent = error.message;
}

/** Going back takes a moment, and would undo a panel that was opened meanwhile. */
let wentBack = Promise.resolve();

async function open(hash) {
  await wentBack;
  history.pushState({ panels: (history.state?.panels ?? 0) + 1 }, "", hash);
  route().catch(report);
}

async function refresh() {
  const id = shown;
  const next = await load("overview");
  const focused = document.activeElement.closest(".row")?.dataset.task;
  patchInPlace(document.querySelector("main"), next, document.scrollingElement);
  filter();
  if (focused && !rows().includes(document.activeElement)) focusNear(focused);
  document.title = next.dataset.title;
  if (!id) return;
  if (!rowOf(id)) return dialog.close();
  const content = await panelOf(id);
  if (shown === id) patchInPlace(panel.firstChild, content, dialog);
}

function copy(button) {
  const command = button.parentElement.querySelector("code");
  getSelection().selectAllChildren(command);
  navigator.clipboard?.writeText(command.textContent).catch(() => {});
}

// A selection that is dragged out of the panel ends in a click beside it, which must not close it.
const isBesidePanel = ({ target, clientX }) => target === dialog && clientX < dialog.getBoundingClientRect().left;
let pressedBesidePanel = false;
document.addEventListener("pointerdown", (event) => (pressedBesidePanel = isBesidePanel(event)));
document.addEventListener("click", (event) => {
  const { target } = event;
  const hash = target.closest("a[href^='#']")?.hash ?? target.closest("[data-task]")?.dataset.task.replace(/^/, "#");
  if (hash && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    void open(hash);
  } else if (target.matches(".copy")) copy(target);
  else if (pressedBesidePanel && isBesidePanel(event)) dialog.close();
});
document.addEventListener("input", filter);
document.addEventListener("keydown", (event) => {
  if (dialog.open || event.altKey || event.ctrlKey || event.metaKey) return;
  const { target, key } = event;
  const isInFilter = target === search();
  const step = (isInFilter || target.matches(".row")) && { ArrowDown: 1, ArrowUp: -1 }[key];
  if (step) [search(), ...rows()][rows().indexOf(target) + 1 + step]?.focus();
  else if (key === "Enter" && isInFilter) rows()[0]?.click();
  else if (key === "/" && !isInFilter) search().focus();
  else return;
  event.preventDefault();
});
dialog.addEventListener("close", () => {
  if (dialog.open) return;
  // The browser gives the focus back to what opened the panel, if that is still there.
  if (document.activeElement === document.body || dialog.contains(document.activeElement)) focusNear(shown);
  shown = null;
  if (!history.state?.panels) return history.replaceState(null, "", location.pathname);
  wentBack = new Promise((resolve) => {
    window.addEventListener("popstate", resolve, { once: true });
    // A browser keeps only so much history, and does nothing if asked to go further.
    setTimeout(resolve, REFRESH_MS);
  });
  history.go(-history.state.panels);
});
window.addEventListener("popstate", () => void route().catch(report));

inLocalTime(document);
route().catch(report);
while (isLive) {
  await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
  if (!document.hidden) await refresh().then(() => report(null), report);
}
