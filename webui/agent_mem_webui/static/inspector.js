// Keeps the page current, and sends its forms without leaving it. Pages work without this too.

import { currentRow, focusRow, rowsFromCurrent } from "./keys.js";
import { morph } from "./morph.js";
import { inTurn, isWorking } from "./queue.js";

const POLL_MS = 3000; // Long enough a pause for the daemon to checkpoint its database.
const STALE_MS = 30_000; // Relative times, and the checked-out branch, change with no new revision.
const NOTICE_MS = 15_000;
const AIMING_MS = 1500;
const NO_DAEMON = "The daemon has stopped. Run agent-mem ui to go on.";
const NO_ANSWER = "The daemon did not answer. Run agent-mem ui.";
const SIGNED_OUT = "This tab is no longer signed in, as after a restart of the daemon. Run agent-mem ui to go on.";

const main = document.getElementById("main");
const notice = document.getElementById("notice");
const live = document.getElementById("live");
const lost = document.getElementById("lost");
const undos = []; // The forms that take back this page's changes, latest last.
const queued = new Set();

let shownAt = Date.now();
let changesSent = 0;
let pointedAt = 0;
let noticeTimer;

const parse = (html) => new DOMParser().parseFromString(html, "text/html");

function show(page) {
  // What joins a list while it is being looked at has not been agreed to.
  for (const box of page.querySelectorAll(".choice input")) {
    const shown = main.querySelector(`.choice input[value="${box.value}"]`);
    box.defaultChecked = shown?.defaultChecked ?? false;
  }
  morph(main, page.getElementById("main"));
  shownAt = Date.now();
}

function announce(...nodes) {
  notice.replaceChildren(...nodes);
  clearTimeout(noticeTimer);
  noticeTimer = setTimeout(() => {
    if (!notice.matches(":hover, :focus-within")) notice.replaceChildren();
  }, NOTICE_MS);
}

// After an undo, the change before it can be undone in turn.
function keepUndo(sent) {
  const wasUndo = undos.at(-1) === sent;
  const offered = notice.querySelector("form");
  if (wasUndo) undos.pop();
  else if (offered) undos.push(offered);
  if (wasUndo && !offered && undos.length) notice.querySelector(".toast")?.append(undos.at(-1));
}

function complain(message) {
  const toast = Object.assign(document.createElement("div"), { className: "toast", textContent: message });
  toast.setAttribute("role", "alert");
  announce(toast);
}

function setLive(problem) {
  const text = problem ?? "live";
  if (live.textContent !== text) live.textContent = text;
  live.classList.toggle("lost", Boolean(problem));
}

function setLost(reason) {
  lost.hidden = !reason;
  if (lost.textContent !== (reason ?? "")) lost.textContent = reason ?? "";
  if (reason) setLive("offline");
}

// Rows must not move under a pointer that is on, or on its way to, their buttons.
const isAiming = () =>
  main.querySelector(".foot :is(form, button):hover") ||
  (Date.now() - pointedAt < AIMING_MS && main.querySelector(".row:hover .foot"));

async function refresh() {
  const probe = await fetch("/ui/revision");
  if (probe.status === 401) return setLost(SIGNED_OUT);
  if (!probe.ok) return setLive("not updating");
  const { revision } = await probe.json();
  const isDue = "alwaysChanging" in main.dataset || Date.now() - shownAt > STALE_MS;
  if (revision !== main.dataset.revision || isDue) {
    const sentBefore = changesSent;
    const response = await fetch(location.href);
    const page = parse(await response.text());
    // A passing fault must not wipe the page, but what was forgotten must go.
    if (!response.ok && response.status !== 404) return setLive("not updating");
    if (response.ok && isAiming()) return setLive("paused while you point");
    if (sentBefore === changesSent && !isWorking()) show(page);
  }
  setLost(null);
  setLive(null);
}

async function poll() {
  if (!document.hidden && !isWorking()) await refresh().catch(() => setLost(NO_DAEMON));
  setTimeout(poll, POLL_MS);
}

// A line is emptied as it is sent, so that what is typed next is safe. Returns how to put it back.
function takeDraft(form) {
  if (form.dataset.clears !== "at-once") return () => {};
  const line = form.querySelector("input[required]");
  const sent = line.value;
  line.value = "";
  return () => (line.value = [sent, line.value].filter(Boolean).join(" "));
}

// Returns whether the change was made.
async function send(form, body) {
  const response = await fetch(form.action, { method: "POST", body });
  const html = await response.text();
  const page = parse(html);
  if (!response.ok) {
    complain(page.getElementById("problem")?.textContent ?? html);
  } else if (new URL(response.url).pathname !== location.pathname) {
    location.assign(response.url);
  } else {
    const nextRows = rowsFromCurrent();
    if (form.dataset.clears === "") form.reset();
    show(page);
    announce(...page.getElementById("notice").childNodes);
    keepUndo(form);
    if (!currentRow()) focusRow(nextRows.find((row) => row.isConnected));
  }
  return response.ok;
}

function submit(form, button) {
  const body = new URLSearchParams(new FormData(form, button));
  // The page's query may have changed since the undo was offered.
  if (undos.includes(form)) body.set("back", location.pathname + location.search);
  const request = `${form.action} ${body}`;
  if (queued.has(request)) return;
  queued.add(request);
  changesSent += 1;
  const putDraftBack = takeDraft(form);
  inTurn(async () => {
    if (!(await send(form, body).catch(() => complain(NO_ANSWER)))) putDraftBack();
    queued.delete(request);
  });
}

// The same page with another query. Loading it afresh would lose drafts and the way to undo.
function showInPlace(url) {
  changesSent += 1;
  inTurn(async () => {
    const response = await fetch(url).catch(() => null);
    if (!response?.ok) return location.assign(url);
    history.replaceState(null, "", url);
    show(parse(await response.text()));
  });
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.method === "post") submit(form, event.submitter);
  else if ("inPlace" in form.dataset) showInPlace(`?${new URLSearchParams(new FormData(form))}`);
  else return;
  event.preventDefault();
});

document.addEventListener("undo", () => undos.length && submit(undos.at(-1)));

document.addEventListener("pointermove", () => (pointedAt = Date.now()));

document.addEventListener("click", async (event) => {
  // The second half of a double click would land on the row that has just moved up.
  if (event.detail > 1 && event.target.closest("main form[method=post] button")) event.preventDefault();
  const link = event.target.closest("a[data-in-place]");
  if (link && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
    event.preventDefault();
    showInPlace(link.href);
  }
  const source = document.getElementById(event.target.dataset.copies ?? "");
  if (source) {
    await navigator.clipboard.writeText(source.textContent);
    event.target.textContent = "Copied";
  }
});

const address = new URL(location.href);
if (address.searchParams.has("notice")) {
  address.searchParams.delete("notice");
  history.replaceState(null, "", address);
  announce(...notice.childNodes);
  keepUndo(null);
}
if (main.dataset.revision) poll();
