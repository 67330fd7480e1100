// Keeps a page up to date, saves its drafts, and loads more of a diff in place.
// An update changes only the nodes that differ, so focus, selection and scroll positions stay.
"use strict";

const POLL_MS = 2000;
const LOST = "Lost the server, so this page may be out of date. Trying again…";
const main = document.querySelector("main");
const connection = document.getElementById("connection");
const signOut = document.getElementById("sign-out"); // on every page but the one for signing in
let renderedAt = performance.now();

const keyOf = (node) => `${node.nodeName} ${node.dataset?.key ?? node.id ?? ""}`;
const hasDraft = (node) => [...(node.querySelectorAll?.("textarea") ?? [])].some((field) => field.value.trim());

function update(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  // Fields are the person's. That includes the version that a form showed: what changes under their eyes is not
  // decided. Only a form that is folded away, and so is not being read, follows the job.
  if (old.matches("details:not([open]) [name^=seen]")) old.value = fresh.value;
  if (old.matches("input, textarea, [data-loaded]") || (old.matches("select") && old === document.activeElement)) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name === "open" || name === "selected" || old.getAttribute(name) === fresh.getAttribute(name)) continue;
    if (fresh.hasAttribute(name)) old.setAttribute(name, fresh.getAttribute(name));
    else old.removeAttribute(name);
  }
  updateChildren(old, fresh);
}

function updateChildren(old, fresh) {
  const unmatched = Map.groupBy(old.childNodes, keyOf);
  const pairs = [...fresh.childNodes].map((node) => [unmatched.get(keyOf(node))?.shift(), node]);
  for (const node of [...unmatched.values()].flat()) {
    // A form that is no longer offered stays while it has text, and so does the subtask that was chosen in one.
    if (hasDraft(node)) node.classList.add("outdated");
    else if (!node.selected) node.remove();
  }
  // Moving an element would take its focus away, so one that is in order stays, and the text moves around it.
  let previous = null;
  for (const [match, node] of pairs) {
    const next = previous ? previous.nextSibling : old.firstChild;
    const isAhead = match instanceof Element && next?.compareDocumentPosition(match) & Node.DOCUMENT_POSITION_FOLLOWING;
    if (match !== next && !isAhead) old.insertBefore(match ?? node, next);
    if (match) update(match, node);
    previous = match ?? node;
  }
}

function say(text, isTrouble = false) {
  if (connection.textContent !== text) connection.textContent = text;
  connection.classList.toggle("trouble", isTrouble);
}

// Nothing of any job stays on the page, but what the person was typing does.
function showSignedOut() {
  const notice = document.getElementById("signed-out").content.firstElementChild;
  notice.querySelector("a").href = location.pathname + location.search;
  notice.append(...[...main.querySelectorAll("label:has(textarea)")].filter(hasDraft));
  main.replaceChildren(notice);
  for (const node of document.querySelectorAll("#sign-out, #links, body > .message")) node.remove();
  document.title = "Signed out · Tierwork";
  say("");
}

// Signing in from another tab replaces the session, and a request that was on its way then has the old cookie.
async function checkSession() {
  const isRefused = async () => (await fetch("/signed-in", { signal: AbortSignal.timeout(60000) })).status === 401;
  if (!(await isRefused())) return;
  await new Promise((resume) => setTimeout(resume, POLL_MS));
  if (await isRefused()) showSignedOut();
}

async function refresh() {
  const response = await fetch(main.dataset.live, { signal: AbortSignal.timeout(60000) });
  if (response.status === 401) return checkSession();
  if (response.status === 404) return say("This job is no longer stored.", true);
  if (!response.ok) throw new Error(response.statusText);
  if (response.status !== 204) {
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    document.title = page.title;
    update(main, page.querySelector("main"));
    renderedAt = performance.now();
    tick();
  }
  say(main.dataset.live ? "Live" : "The job has ended.");
}

async function follow() {
  if (main.dataset.live) say("Live");
  let took = 0;
  while (signOut?.isConnected) {
    // A page that is slow to render is asked for less often.
    await new Promise((resume) => setTimeout(resume, Math.min(Math.max(POLL_MS, 4 * took), 30000)));
    const start = performance.now();
    if (main.dataset.live && !document.hidden) await refresh().catch(() => say(LOST, true));
    else await checkSession().catch(() => {});
    took = performance.now() - start;
  }
}

// As `_duration` in config/rendering.py, but in whole seconds.
function tick() {
  for (const clock of main.querySelectorAll("[data-seconds]")) {
    const all = Math.floor(Number(clock.dataset.seconds) + (performance.now() - renderedAt) / 1000);
    const units = { h: Math.floor(all / 3600), min: Math.floor(all / 60) % 60, s: all < 3600 ? all % 60 : 0 };
    clock.textContent = Object.entries(units).flatMap(([unit, count]) => (count ? [count, unit] : [])).join(" ") || "0 s";
  }
}

// A draft lasts as long as its tab, through a reload, Back and signing in again. Only its author gets it back.
function keepDrafts() {
  const scope = (page) => `${document.body.dataset.person}\n${page}\n`;
  const form = main.querySelector("form[data-drafts]");
  if (!form) return;
  const prefix = scope(form.dataset.drafts);
  for (const name of JSON.parse(document.querySelector("[data-sent]")?.dataset.sent ?? "[]")) {
    for (const page of [prefix, scope("start")]) sessionStorage.removeItem(page + name);
  }
  const drafts = Object.entries(sessionStorage).filter(([key]) => key.startsWith(prefix));
  for (const [key, text] of drafts) {
    const name = key.slice(prefix.length);
    const field = form.elements.namedItem(name) ?? addLeftover(form, name);
    field.value = text;
    field.closest("details")?.setAttribute("open", "");
  }
  // The repository or the subtask that a draft is for comes back with it.
  const choice = (select) => `choice\n${prefix}${select.name}`;
  for (const select of drafts.length ? form.querySelectorAll("select") : []) {
    const chosen = [...select.options].find((option) => option.value === sessionStorage.getItem(choice(select)));
    if (chosen) chosen.selected = true;
  }
  document.addEventListener("input", ({ target }) => {
    for (const select of form.querySelectorAll("select")) sessionStorage.setItem(choice(select), select.value);
    if (!target.name || !target.matches("textarea, input.short")) return;
    if (target.value.trim()) sessionStorage.setItem(prefix + target.name, target.value);
    else sessionStorage.removeItem(prefix + target.name);
  });
}

function addLeftover(form, name) {
  const leftover = document.getElementById("leftover").content.firstElementChild.cloneNode(true);
  leftover.dataset.key = name;
  form.append(leftover);
  return Object.assign(leftover.querySelector("textarea"), { name });
}

// If that fails, the link stays, and leads to a page that says why.
async function loadMore(link) {
  const place = link.parentElement;
  if ("loaded" in place.dataset) return;
  place.dataset.loaded = "";
  const response = await fetch(link.href).catch(() => null);
  if (!response?.ok) return link.classList.add("failed");
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  const hadFocus = link === document.activeElement;
  place.replaceChildren(...page.getElementById("part").children);
  if (hadFocus) Object.assign(place, { tabIndex: -1 }).focus({ preventScroll: true });
}

main.addEventListener("click", (event) => {
  if (!event.target.matches(".more > a:not(.failed)") || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  loadMore(event.target);
});
main.addEventListener(
  "toggle",
  ({ target }) => {
    const link = target.open && target.querySelector(":scope > summary + .more > a");
    if (link) loadMore(link);
  },
  true,
);

setInterval(tick, 1000);
follow();
keepDrafts();
