// Turns the server's views into elements. All text goes in as text, except the
// "html" blocks that the server made from Markdown.

import { call } from "./api.js";

export function el(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter(Boolean));
  return node;
}

export function button(label, className, onclick) {
  return Object.assign(el("button", className, label), { type: "button", onclick });
}

// Past this many lines a diff is shown whole but uncoloured, which keeps the page quick.
const MAX_COLOURED_LINES = 5000;
const DIFF_STYLES = { "+": "added", "-": "removed", "@": "hunk" };

export function code(text, language) {
  const lines = language === "diff" ? text.split(/(?<=\n)/) : [];
  if (!lines.length || lines.length > MAX_COLOURED_LINES) return el("pre", "", text);
  const firstHunk = lines.findIndex((line) => line.startsWith("@@"));
  return el("pre", "diff", ...lines.map((line, i) => el("span", i < firstHunk ? "hunk" : DIFF_STYLES[line[0]], line)));
}

function block({ kind, text, language }) {
  switch (kind) {
    case "html":
      return Object.assign(el("div", "markdown"), { innerHTML: text });
    case "code":
      return code(text, language);
    case "heading":
      return el("h2", "", text);
    default:
      return el("p", kind, text);
  }
}

// action makes a button that rests while its work is under way, and a moment
// longer, so that a double click counts once.
function action(label, style, work) {
  const node = button(label, style, async () => {
    if (node.ariaDisabled === "true") return;
    node.ariaDisabled = "true";
    await work();
    setTimeout(() => (node.ariaDisabled = null), 800);
  });
  return node;
}

// viewButton sends its press at once or, if it has a form, with the text that it asks for.
function viewButton({ label, style, form, press: pressed }, press) {
  return action(label, style, () => {
    if (!form) return press(pressed);
    const text = window.prompt(form.label)?.trim();
    return text && press({ ...pressed, text });
  });
}

function size(bytes = 0) {
  if (bytes < 1024) return `${bytes} B`;
  return bytes < 1 << 20 ? `${Math.round(bytes / 1024)} KiB` : `${(bytes / (1 << 20)).toFixed(1)} MiB`;
}

// choices stands in for a view's numbered list and buttons, since a page has room for every option.
function choices(question, press) {
  const choose = (options) => press({ action: "choose", target: question.id, options });
  const words = (option) => el("span", "", el("strong", "", option.label), option.description && el("span", "small", option.description));
  const options = question.options ?? [];
  if (!question.multi) {
    return el("div", "choices", ...options.map((option, i) => action(words(option), "choice", () => choose([i]))));
  }
  const boxes = options.map(() => Object.assign(el("input"), { type: "checkbox" }));
  const ticked = () => boxes.flatMap((box, i) => (box.checked ? [i] : []));
  const submit = Object.assign(action("Submit", "primary", () => choose(ticked())), { disabled: true });
  const list = el("div", "choices", ...options.map((option, i) => el("label", "choice", boxes[i], words(option))), submit);
  list.onchange = () => (submit.disabled = !ticked().length);
  return list;
}

function question(post, view, press) {
  const { header, text, outcome } = post.question;
  const other = view.buttons?.find((b) => b.form);
  return [
    el("h2", "", header || "Question"), el("p", "plain", text), outcome === "pending" && choices(post.question, press),
    block(view.blocks.at(-1)), other && el("div", "buttons", viewButton(other, press)),
  ];
}

function progress(turn, view, press) {
  const clock = el("time", "small");
  if (turn.phase === "working") clock.dateTime = turn.started;
  const stop = view.buttons[0];
  return [
    el("div", "line", el("span", "pulse"), el("span", "step", turn.step || turn.phase), clock, action(stop.label, "", () => press(stop.press))),
    turn.todos?.length && el("ul", "todos", ...turn.todos.map((todo) => {
      const item = el("li", "", todo.text);
      item.dataset.status = todo.status;
      return item;
    })),
  ];
}

export const running = (turn) => turn?.phase === "working" || turn?.phase === "waiting";

const KINDS = ["echo", "answer", "notice", "private", "output", "file", "progress", "card", "question", "plan", "workflow"];

// render shows a post, or a preview of an answer. press and download do what its buttons ask.
export function render({ post = { answer: {} }, view }, { press, download }) {
  const kind = KINDS.find((k) => post[k]) ?? "notice";
  const body = post[kind] ?? {};
  let parts;
  if (kind === "echo") {
    parts = [el("p", "plain", body.text)];
  } else if (kind === "question") {
    parts = question(post, view, press);
  } else if (running(post.progress)) {
    parts = progress(body, view, press);
  } else {
    const { blocks, buttons, file } = view;
    parts = [
      ...(blocks ?? []).map(block),
      buttons && el("div", "buttons", ...buttons.map((b) => viewButton(b, press))),
      file && (file.blob ? action(`↓ ${file.name} · ${size(file.size)}`, "download", () => download(file)) : el("p", "small", `${file.name}: ${file.refused}`)),
    ];
  }
  const node = el("article", kind, ...parts);
  node.dataset.state = body.outcome ?? body.phase ?? (body.problem || body.failed ? "problem" : "");
  if (post.at && kind === "echo") node.title = new Date(post.at).toLocaleString();
  return node;
}

export function tickClocks() {
  for (const clock of document.querySelectorAll(".progress time[datetime]")) {
    const s = Math.max(0, Math.floor((Date.now() - Date.parse(clock.dateTime)) / 1000));
    clock.textContent = s < 60 ? `${s}s` : `${Math.floor(s / 60)}m ${s % 60}s`;
  }
}

// replacedBy gives the key that a post shares with its later versions, if it can have any.
export function replacedBy(post) {
  const kind = ["card", "question", "plan", "workflow"].find((k) => post[k]);
  return kind && `${kind} ${post[kind].id}`;
}

export function when(at) {
  const date = new Date(at);
  return date.toDateString() === new Date().toDateString()
    ? date.toLocaleTimeString([], { hour: "numeric", minute: "2-digit" })
    : date.toLocaleDateString([], { month: "short", day: "numeric" });
}

export async function download(path, name) {
  const response = await call(path, undefined, null);
  const url = URL.createObjectURL(await response.blob());
  Object.assign(el("a"), { href: url, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(url), 60_000);
}
