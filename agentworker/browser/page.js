// Runs in a world of its own, so a page cannot replace what it calls. `this` is an element, if there is one.
function (verb, argument) {
  const tidy = (text, most) => (text ?? "").replace(/\s+/g, " ").trim().slice(0, most);
  const visible = (e) => e.checkVisibility({visibilityProperty: true}) && e.getBoundingClientRect().width > 1;
  const isField = (e) => e.matches("input, textarea, select") || e.isContentEditable;
  const labelOf = (e) => tidy(e.labels?.[0]?.innerText.replace(e.innerText, "") || e.ariaLabel || e.placeholder || e.name || e.id, 80);

  const secretWords = new RegExp("\\b(pass ?(word|code|phrase|wd)|pwd|passwort|kennwort|mot de passe|contraseña|senha|pin|t?otp|mfa|2 ?fa|" +
    "(one time|verification|security|auth\\w*|recovery|backup|sms|login|sign in|two factor|digit) code|" +
    "(card|cc) ?(num\\w*|no|exp\\w*)|credit ?card|cvv2?|cvc|csc|api ?key|secret|access token|private key)\\b", "i");
  const secret = (e) => {
    if (!isField(e) || /^(checkbox|radio|submit|button|reset|image)$/.test(e.type)) return false;
    const named = (e.getAttribute("aria-labelledby") ?? "").split(/\s+/).map((id) => e.getRootNode().getElementById(id)?.innerText);
    const words = [e.name, e.id, e.placeholder, e.ariaLabel, e.title, ...named, ...[...e.labels ?? []].map((l) => l.innerText)].join(" | ");
    return e.type === "password" || /password|one-time-code|\bcc-/i.test(e.getAttribute("autocomplete") ?? "") ||
      (getComputedStyle(e).webkitTextSecurity ?? "none") !== "none" ||
      secretWords.test(words.replace(/([a-z])([A-Z])/g, "$1 $2").replace(/[_.\-[\]]/g, " "));
  };
  function* everything(root) {
    for (const e of root.querySelectorAll("*")) {
      yield e;
      if (e.shadowRoot) yield* everything(e.shadowRoot);
    }
  }
  const changed = (e) => ["input", "change"].forEach((type) => e.dispatchEvent(new Event(type, {bubbles: true, composed: true})));
  const shown = (e) => secret(e) ? "(hidden)" : e.matches("select") ? [...e.selectedOptions].map((o) => o.label).join(", ") : e.value;

  const verbs = {
    survey() {
      let elements = 0, signIn = false;
      for (const e of everything(document)) {
        elements++;
        if (e.localName !== "input") continue;
        const hint = e.getAttribute("autocomplete") ?? "";
        signIn ||= (e.type === "password" && !/new-password|cc-/.test(hint) || /one-time-code/.test(hint)) && visible(e);
      }
      return {elements, signIn};
    },
    text: () => (document.body?.innerText ?? "").slice(0, 1 << 20),
    height: () => document.documentElement.scrollHeight,
    quiet: () => new Promise((resolve) => {
      const end = () => { observer.disconnect(); resolve(true); };
      let timer = setTimeout(end, 120);
      const observer = new MutationObserver(() => { clearTimeout(timer); timer = setTimeout(end, 120); });
      observer.observe(document, {subtree: true, childList: true, characterData: true});
      setTimeout(end, 1500);
    }),
    storage() {
      try { return {origin: location.origin, items: {...localStorage}}; } catch { return {}; }
    },
    store() {
      for (const [key, value] of Object.entries(argument)) localStorage.setItem(key, value);
      return true;
    },

    secret: () => secret(this),
    describe: () => {
      const form = this.form ?? this.closest("form");
      const fields = form ? [...form.querySelectorAll("input, textarea, select")] : [];
      const action = this.getAttribute("formaction") ?? (form && Element.prototype.getAttribute.call(form, "action"));
      return {
        connected: this.isConnected, secret: secret(this), frame: location.href,
        link: String(this.closest("a[href]")?.href ?? ""),
        action: form ? String(URL.parse(action ?? "", document.baseURI) ?? "") : "",
        within: tidy(this.parentElement?.closest("tr, li, dialog, [role=row], [role=dialog], [role=alertdialog]")?.innerText, 300),
        form: fields.filter((e) => !/^(hidden|submit|button|reset|image)$/.test(e.type) && (e.checked || !/^(checkbox|radio)$/.test(e.type)))
          .slice(0, 100).map((e) => labelOf(e) + ": " + shown(e).slice(0, 2000)),
        whole: fields.map((e) => JSON.stringify([e.name, e.checked, shown(e)])).join().slice(0, 1 << 22),
      };
    },
    // Each of these gives "" or what is wrong.
    reveal: () => (this.scrollIntoView({block: "center", inline: "center", behavior: "instant"}), ""),
    aim: () => {
      if (this.matches(":disabled")) return "it is disabled";
      verbs.reveal();
      const box = this.getClientRects()[0];
      if (!box) return "it is not visible";
      const hit = this.getRootNode().elementFromPoint(box.x + box.width / 2, box.y + box.height / 2);
      if (hit && (this.contains(hit) || hit.closest("label")?.control === this)) return "";
      return "something else covers it: " + JSON.stringify(tidy(hit?.innerText || hit?.localName, 80));
    },
    focus: () => {
      this.focus();
      return this.getRootNode().activeElement === this ? "" : "it does not take the focus";
    },
    clear: () => {
      if (!isField(this) || /^(checkbox|radio|submit|button|reset|image|file|select-.*)$/.test(this.type)) return "it is not a text field";
      if (this.readOnly) return "it is read-only";
      const problem = verbs.focus();
      if (problem || secret(this)) return problem || "it has become a field for a credential";
      if (this.select) this.select(); else getSelection().selectAllChildren(this);
      return "";
    },
    // Keys cannot be typed into these in one piece.
    pick: () => {
      if (!/^(date|time|datetime-local|month|week|color|range)$/.test(this.type)) return "typed";
      const before = this.value;
      this.value = argument;
      if (this.value.toLowerCase() === argument.toLowerCase()) return changed(this), "";
      this.value = before;
      return `it takes a ${this.type} as HTML writes one, such as 2030-12-31 or 23:59`;
    },
    select: () => {
      if (!this.matches("select:enabled")) return "it is not a list to choose from; click it, and then the option";
      const options = [...this.options].filter((o) => !o.disabled);
      const chosen = argument.map((want) => options.find((o) => tidy(o.label) === tidy(want)) ?? options.find((o) => o.value === want));
      if (chosen.includes(undefined)) return "its options are " + JSON.stringify(options.slice(0, 100).map((o) => tidy(o.label, 80)));
      if (chosen.length > 1 && !this.multiple) return "it takes only one option";
      for (const option of this.options) option.selected = chosen.includes(option);
      return changed(this), "";
    },
  };
  return verbs[verb]();
}
