// Keeps a page up to date. It changes only the nodes that differ, so focus, selection and scroll positions stay.
"use strict";

const POLL_MS = 2000;
const LOST = "Lost the server, so this page may be out of date. Trying again…";
const main = document.querySelector("main");
const connection = document.getElementById("connection");
const signOut = document.getElementById("sign-out"); // on every page but the one for signing in

const keyOf = (node) => `${node.nodeName} ${node.dataset?.key ?? node.id ?? ""}`;
const hasDraft = (node) => [...(node.querySelectorAll?.("textarea") ?? [])].some((field) => field.value.trim());

function update(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  // Fields are the person's. That includes the version that a form showed: what changes under their eyes is not
  // decided. Only a form that is folded away, and so is not being read, follows the job.
  if (old.matches("details:not([open]) [name=seen]")) old.value = fresh.value;
  if (old.matches("input, textarea") || (old.matches("select") && old === document.activeElement)) return;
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
  for (const node of document.querySelectorAll("#sign-out, #links a, body > .message")) node.remove();
  document.title = "Signed out · Tierwork";
  say("");
}

async function checkSession() {
  const response = await fetch("/signed-in", { signal: AbortSignal.timeout(60000) });
  if (response.status === 401) showSignedOut();
}

async function refresh() {
  const response = await fetch(main.dataset.live, { signal: AbortSignal.timeout(60000) });
  if (response.status === 401) return showSignedOut();
  if (response.status === 404) return say("This job is no longer stored.", true);
  if (!response.ok) throw new Error(response.statusText);
  if (response.status !== 204) {
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    document.title = page.title;
    update(main, page.querySelector("main"));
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

// A double click must not add to a task twice.
let lastSubmit = -Infinity;
document.addEventListener("submit", (event) => {
  if (event.timeStamp - lastSubmit < 1000) event.preventDefault();
  else lastSubmit = event.timeStamp;
});

follow();
