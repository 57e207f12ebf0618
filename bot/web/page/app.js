// The page: signing in, the list of threads, the open thread and the composer.

import { call, follow, KEY, newID, newRequestID, pause, Refusal } from "./api.js";
import { Outbox } from "./outbox.js";
import { button, download, el, render, replacedBy, running, tickClocks, when } from "./render.js";

const $ = (id) => document.getElementById(id);
const DRAFT = "wilco.draft.";

let thread; // the open one
let listed = []; // the server's threads, newest first
let wanted = 1; // how many of them to list, at least
const outbox = new Outbox(() => {
  showOutbox();
  showThreads();
});

function complain(text) {
  $("error").textContent = text ?? "";
  $("error").hidden = !text;
}

async function attempt(work) {
  complain();
  try {
    await work();
  } catch (error) {
    complain(error.message);
  }
}

// Threads

async function loadThreads() {
  const threads = new Map();
  let page = { more: true };
  try {
    for (let offset = 0; page.more && offset < wanted; offset += page.threads.length) {
      page = await (await call(`threads?offset=${offset}`)).json();
      for (const t of page.threads) threads.set(t.id, t);
    }
  } catch {
    return; // the list is loaded again whenever the stream reconnects
  }
  listed = [...threads.values()];
  $("older").hidden = !page.more;
  showThreads();
}

// unlisted finds the threads that so far have only unsent words, so that those can be found again.
function unlisted() {
  const titles = new Map(outbox.all().reverse().map((m) => [m.thread, m.text]));
  for (const key of Object.keys(localStorage).filter((k) => k.startsWith(DRAFT))) {
    const id = key.slice(DRAFT.length);
    if (!titles.has(id) && id !== thread.id) titles.set(id, "Draft: " + localStorage.getItem(key));
  }
  for (const t of listed) titles.delete(t.id);
  return [...titles].map(([id, title]) => ({ id, title: title.slice(0, 80) }));
}

function showThreads() {
  const threads = [...unlisted(), ...listed];
  const focused = $("threads").contains(document.activeElement) && document.activeElement.hash;
  $("threads").replaceChildren(...threads.map((t) => {
    const link = Object.assign(el("a", "", el("span", "", t.title), t.at && el("time", "small", when(t.at))), { href: "#" + t.id });
    if (t.id === thread.id) link.ariaCurrent = "page";
    return el("li", "", link);
  }));
  [...$("threads").querySelectorAll("a")].find((link) => link.hash === focused)?.focus();
  const title = threads.find((t) => t.id === thread.id)?.title;
  $("title").textContent = title ?? (thread.after ? "Thread" : "New thread");
  document.title = title ? `${title} · Wilco` : "Wilco";
}

function showSide(shown) {
  $("app").classList.toggle("side-open", shown);
  $("menu").ariaExpanded = shown;
  if (shown) $("new").focus();
}

// The open thread

function openThread() {
  if (!/^#[\w-]{1,64}$/.test(location.hash)) history.replaceState(null, "", "/#" + newID(6));
  thread?.connection?.abort();
  thread = { id: location.hash.slice(1), after: 0, ready: false, cards: new Map() };
  for (const id of ["posts", "preview", "progress"]) $(id).replaceChildren();
  $("thread-id").textContent = thread.id;
  $("text").value = localStorage.getItem(DRAFT + thread.id) ?? "";
  pinned = true;
  complain();
  fitComposer();
  showSide(false);
  showOutbox();
  showThreads();
  connect();
  if (matchMedia("(hover: hover)").matches || !listed.length) $("text").focus();
}

// connect lets go of a hidden tab's stream, as a browser allows six connections to a server.
function connect() {
  thread.connection?.abort();
  if (document.hidden || $("app").hidden) return;
  thread.connection = new AbortController();
  follow(thread, thread.connection.signal, onEvent, (refusal) => {
    $("offline").hidden = Boolean(refusal);
    if (refusal) complain(refusal.message);
  });
}

function onEvent(event) {
  if (event.ready) {
    thread.ready = true;
    $("offline").hidden = true;
    $("preview").replaceChildren();
    showOutbox();
    loadThreads();
  } else if (event.post) {
    showPost(event);
  } else {
    $("preview").replaceChildren(render(event, {}));
  }
}

function showPost(event) {
  const { post, seq } = event;
  const path = `threads/${thread.id}`;
  const node = render(event, {
    press: (press) => attempt(() => call(`${path}/requests`, { id: newRequestID(), press })),
    download: (file) => attempt(() => download(`${path}/files/${seq}`, file.name)),
  });
  $("empty").hidden = true;
  const answered = [post.echo?.request, post.notice?.request, post.private?.request, ...(post.progress?.requests ?? [])];
  for (const id of answered) outbox.remove(id);
  if (running(post.progress)) {
    swap($("progress").firstChild ?? $("progress").appendChild(el("div")), node);
    if (post.progress.step !== thread.step) $("preview").replaceChildren();
    thread.step = post.progress.step;
    return tickClocks();
  }
  if (post.progress) $("progress").replaceChildren();
  if (post.progress || post.answer) $("preview").replaceChildren();
  const key = replacedBy(post);
  if (thread.cards.has(key)) swap(thread.cards.get(key), node);
  else $("posts").append(node);
  if (key) thread.cards.set(key, node);
}

// swap replaces an element without dropping the keyboard's place.
function swap(old, fresh) {
  const focused = old.contains(document.activeElement) && document.activeElement.textContent;
  old.replaceWith(fresh);
  if (focused === false) return;
  const same = [...fresh.querySelectorAll("button")].find((b) => b.textContent === focused);
  (same ?? $(matchMedia("(hover: none) and (pointer: coarse)").matches ? "scroll" : "text")).focus({ preventScroll: true });
}

function showOutbox() {
  const messages = outbox.all().filter((m) => m.thread === thread.id);
  $("empty").hidden = !thread.ready || thread.after > 0 || messages.length > 0;
  $("outbox").replaceChildren(...messages.map((m) => el("article", "echo unsent",
    el("p", "plain", m.text),
    m.problem ? el("p", "small", `Not sent. ${m.problem}`) : m.late && !m.sent && el("p", "small", "Waiting for the server…"),
    m.problem && el("div", "buttons",
      button("Send again", "", () => outbox.add(m.thread, m.text, m.id)),
      button("Edit", "", () => {
        setDraft([$("text").value, m.text].filter(Boolean).join("\n"));
        outbox.remove(m.id);
      })))));
}

// The view follows new posts unless the reader has scrolled up.
let pinned = true;
let lastTop = 0;
$("scroll").onscroll = ({ target: { scrollTop, scrollHeight, clientHeight } }) => {
  pinned = scrollHeight - scrollTop - clientHeight < 40 || (pinned && scrollTop >= lastTop);
  lastTop = scrollTop;
};
const growth = new ResizeObserver(() => pinned && $("scroll").scrollTo(0, $("scroll").scrollHeight));
for (const id of ["scroll", "posts", "preview", "outbox"]) growth.observe($(id));

// The composer

function fitComposer() {
  $("text").style.height = "auto";
  $("text").style.height = $("text").scrollHeight + "px";
}

function saveDraft() {
  fitComposer();
  try {
    if ($("text").value.trim()) localStorage.setItem(DRAFT + thread.id, $("text").value);
    else localStorage.removeItem(DRAFT + thread.id);
  } catch {
    complain("The browser has no room to keep this text. Shorten it, or copy it before you leave the page.");
  }
}

function setDraft(text) {
  $("text").value = text;
  $("text").focus();
  saveDraft();
}

$("text").oninput = saveDraft;
$("text").onkeydown = (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing || matchMedia("(pointer: coarse)").matches) return;
  event.preventDefault();
  $("composer").requestSubmit();
};
$("composer").onsubmit = (event) => {
  event.preventDefault();
  if (!$("text").value.trim()) return;
  pinned = true;
  attempt(() => {
    outbox.add(thread.id, $("text").value);
    setDraft("");
  });
};
for (const example of $("empty").querySelectorAll("button")) example.onclick = () => setDraft(example.textContent);

// Signing in and out

function showSignedOut(why = "") {
  $("app").hidden = true;
  $("signed-out").hidden = false;
  $("why").textContent ||= why;
  thread?.connection?.abort();
}

async function signIn(code) {
  for (;;) {
    try {
      return localStorage.setItem(KEY, (await (await call("sign-in", { code })).json()).key);
    } catch (error) {
      // Whoever is already signed in does not need the link.
      if (error instanceof Refusal) return ($("why").textContent = error.message);
      await pause(1000);
    }
  }
}

const code = new URLSearchParams(location.search).get("code");
if (code) {
  await signIn(code);
  history.replaceState(null, "", "/" + location.hash);
}
addEventListener("storage", (event) => event.key === KEY && location.reload());
if (localStorage.getItem(KEY)) start();
else showSignedOut();

function start() {
  const newThread = () => (location.hash = newID(6));
  $("new").onclick = newThread;
  $("menu").onclick = () => showSide(true);
  $("shade").onclick = $("threads").onclick = () => showSide(false);
  $("older").onclick = () => {
    wanted = listed.length + 1;
    loadThreads();
  };
  $("sign-out").onclick = () => attempt(async () => {
    await call("sign-out", {});
    localStorage.removeItem(KEY);
    location.replace("/");
  });
  addEventListener("keydown", (event) => {
    if (event.key === "Escape") showSide(false);
    // On a Mac, Option+N is a dead key that people type accents with.
    if (event.altKey && event.key === "n") {
      event.preventDefault();
      newThread();
    }
  });
  addEventListener("hashchange", openThread);
  addEventListener("signed-out", () => showSignedOut("Your sign-in has ended."));
  addEventListener("sent", loadThreads);
  addEventListener("focus", loadThreads);
  document.addEventListener("visibilitychange", connect);
  setInterval(tickClocks, 1000);
  $("app").hidden = false;
  openThread();
  outbox.flush();
}
