// The console: signing in, and the choice of page.

import { call, KEY } from "./api.js";
import { $, Page } from "./console-page.js";
import { approvals, audit, schedules, showCount, threads, workflows } from "./console-lists.js";
import { thread } from "./console-thread.js";
import { usage } from "./console-usage.js";
import { el, tickClocks } from "./render.js";

const PAGES = { approvals, threads, thread, workflows, schedules, audit, usage };

let page;
let me;

function showSide(shown) {
  $("app").classList.toggle("side-open", shown);
  $("menu").ariaExpanded = shown;
  if (shown) $("side").querySelector("a").focus();
}

function route() {
  if (location.hash.startsWith("#code=")) return location.reload();
  const [, asked, ...rest] = location.hash.split("/");
  const name = Object.hasOwn(PAGES, asked ?? "") ? asked : "approvals";
  for (const link of $("side").querySelectorAll("nav a")) link.ariaCurrent = link.hash.startsWith("#/" + name) ? "page" : null;
  const first = !page;
  page?.close();
  page = new Page(me);
  showSide(false);
  page.attempt(PAGES[name].bind(null, page, rest.join("/")));
  if (name !== "approvals") page.every(20_000, async (asking) => showCount(await asking.get("waiting")));
  if (!first) $("title").focus();
}

function showSignedOut(why = "", invited = false) {
  page?.close();
  removeEventListener("hashchange", route);
  $("scroll").replaceChildren();
  $("app").hidden = true;
  $("signed-out").hidden = false;
  $("why").textContent = why;
  $("invited").hidden = !invited;
  $("uninvited").hidden = invited;
  addEventListener("hashchange", () => location.reload());
}

// A link is spent only by a press, so that a preview or a scanner that runs scripts leaves it whole.
function invite(code) {
  history.replaceState(null, "", "/console");
  showSignedOut("", true);
  $("sign-in").focus();
  $("sign-in").onclick = async () => {
    $("sign-in").disabled = true;
    try {
      localStorage.setItem(KEY, (await (await call("sign-in", { code })).json()).key);
      location.reload();
    } catch (error) {
      $("sign-in").disabled = false;
      showSignedOut(error.message, !error.status);
    }
  };
}

async function start() {
  try {
    me = await (await call("console/me")).json();
  } catch (error) {
    return showSignedOut(error.status === 401 ? "Your sign-in has ended." : error.message);
  }
  $("me").replaceChildren(el("strong", "", me.name || me.id), el("span", "small", me.role));
  $("chat").hidden = me.id !== "web:operator";
  $("menu").onclick = () => showSide(true);
  $("shade").onclick = $("side").querySelector("nav").onclick = () => showSide(false);
  $("sign-out").onclick = () => page.attempt(async () => {
    await call("sign-out", {});
    localStorage.removeItem(KEY);
    location.replace("/console");
  });
  addEventListener("keydown", (event) => {
    if (event.key !== "Escape" || $("menu").ariaExpanded !== "true") return;
    showSide(false);
    $("menu").focus();
  });
  addEventListener("hashchange", route);
  addEventListener("signed-out", () => showSignedOut("Your sign-in has ended."));
  addEventListener("storage", (event) => event.key === KEY && location.reload());
  setInterval(tickClocks, 1000);
  $("app").hidden = false;
  route();
}

if (location.hash.startsWith("#code=")) invite(location.hash.slice(6));
else if (localStorage.getItem(KEY)) start();
else showSignedOut();
