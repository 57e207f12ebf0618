// Shows a worker's browser, and sends it this person's mouse and keyboard.
const [address, done, message, stage, screen, keys, about] =
  ["address", "done", "message", "stage", "screen", "keys", "about"].map((id) => document.getElementById(id));

// The code leaves the address bar, and the key that it earns stays with this window.
let pass = JSON.parse(sessionStorage.getItem("remote") ?? "{}");
const code = location.hash.slice(1);
if (code && code !== pass.code) pass = {code};
history.replaceState(null, "", location.pathname);
addEventListener("hashchange", () => location.reload());

let waiting = [], seen = "", finishing = false, over = false, wake = () => {}, dropped = false;

async function ask(body) {
  try {
    const response = await fetch("/api/browser", {method: "POST", body: JSON.stringify({...pass, ...body}), credentials: "omit"});
    const view = response.ok ? await response.json() : {problem: await response.text()};
    if (view.refused) end(view.refused);
    return view;
  } catch {
    return {problem: "Wilco cannot be reached. Trying again…"};
  }
}

function end(text) {
  over = done.hidden = stage.hidden = address.hidden = about.hidden = true;
  message.textContent = text;
  sessionStorage.removeItem("remote");
}

function showAddress(text) {
  const url = URL.canParse(text) ? new URL(text) : null;
  if (address.title === text) return;
  address.title = text;
  if (!url?.host) return address.replaceChildren(text);
  const part = (tag, words) => Object.assign(document.createElement(tag), {textContent: words});
  address.replaceChildren(url.protocol === "https:" ? "" : part("em", "Not encrypted"), url.protocol + "//", part("b", url.host), url.pathname + url.search);
}

async function show(view) {
  const blocked = view.blocked && `Blocked by Wilco's host rules: ${view.blocked.join(", ")}. If the sign-in needs one, press Done and tell Wilco to ask for it.`;
  message.textContent = view.problem ?? (dropped ? "Some of your input may not have arrived. Check the page before you go on." : blocked ?? "");
  if (view.address) showAddress(view.address);
  if (!view.frame) return;
  const picture = await createImageBitmap(new Blob([Uint8Array.from(atob(view.frame), (c) => c.charCodeAt(0))]));
  screen.getContext("2d").drawImage(picture, 0, 0, screen.width, screen.height);
  seen = view.frame_id;
  if (stage.hidden) {
    stage.hidden = false;
    keys.focus();
  }
}

// One request at a time keeps the input in order. None is sent twice.
async function run() {
  if (!pass.code) return end("Open the link that Wilco sent you.");
  while (!over) {
    if (pass.key && waiting.length) {
      dropped = Boolean((await ask({input: waiting.splice(0, 100)})).problem);
      if (waiting.length) continue;
    }
    const last = finishing && !waiting.length;
    const view = await ask(last ? {done: true} : {seen});
    if (over) return;
    if (last && !view.problem) return end("Done. Wilco is carrying on in the thread, and you can close this window.");
    if (view.key) sessionStorage.setItem("remote", JSON.stringify(pass = {...pass, key: view.key}));
    done.disabled = finishing || !pass.key;
    await show(view);
    if (!waiting.length || view.problem) await new Promise((resolve) => setTimeout(wake = resolve, view.problem || document.hidden ? 1000 : view.frame ? 80 : 400));
  }
}

function send(input) {
  if (input.kind === "drag" && waiting.at(-1)?.kind === "drag") waiting.pop();
  waiting.push(input);
  wake();
}

function at(event) {
  const box = screen.getBoundingClientRect();
  return {x: (event.clientX - box.x) * screen.width / box.width, y: (event.clientY - box.y) * screen.height / box.height};
}

for (const kind of ["down", "up"]) {
  screen.addEventListener("mouse" + kind, (event) => {
    event.preventDefault();
    keys.focus({preventScroll: true});
    if (event.button === 0) send({kind, ...at(event), clicks: event.detail});
  });
}
screen.addEventListener("mousemove", (event) => event.buttons === 1 && send({kind: "drag", ...at(event)}));
screen.addEventListener("wheel", (event) => {
  event.preventDefault();
  send({kind: "wheel", ...at(event), scroll: event.deltaY * (event.deltaMode ? 30 : 1)});
}, {passive: false});

keys.addEventListener("keydown", (event) => {
  if (event.key === "Escape") return done.focus();
  const all = (event.ctrlKey || event.metaKey) && event.key === "a";
  if (!all && !/^(Enter|Tab|Backspace|Delete|Arrow\w+|Home|End|Page(Up|Down))$/.test(event.key)) return;
  event.preventDefault();
  send(all ? {kind: "all"} : {kind: "key", text: event.key, shift: event.shiftKey});
});
for (const name of ["input", "compositionend"]) {
  keys.addEventListener(name, (event) => {
    if (event.isComposing || !keys.value) return;
    send({kind: "text", text: keys.value});
    keys.value = "";
  });
}
done.addEventListener("click", () => {
  finishing = done.disabled = true;
  wake();
});

run();
