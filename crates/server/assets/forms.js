// Sends each form that has `data-api="METHOD PATH"` to the API as JSON. `data-then` says what follows.
"use strict";

window.nightmend = (() => {
  let fading;

  function say(text) {
    const toast = document.getElementById("toast");
    toast.textContent = text;
    clearTimeout(fading);
    fading = setTimeout(() => (toast.textContent = ""), 4000);
  }

  async function call(method, path, body) {
    const headers = {
      "content-type": "application/json",
      "x-csrf-token": document.querySelector("meta[name=csrf-token]").content,
    };
    const response = await fetch(path, { method, headers, body: JSON.stringify(body) }).catch(() => {
      throw new Error("the server cannot be reached; try again");
    });
    const answer = await response.json().catch(() => ({}));
    if (!response.ok) throw new Error(answer.error ?? `the server answered ${response.status}`);
    return answer;
  }

  const lines = (text) => text.split("\n").map((line) => line.trim()).filter(Boolean);

  function table(text) {
    return lines(text).map((line) => {
      const at = line.indexOf("=");
      if (at < 0) throw new Error(`"${line}" has no = in it`);
      return [line.slice(0, at).trim(), line.slice(at + 1).trim()];
    });
  }

  function valueOf(field) {
    if (field.type === "checkbox") return field.checked;
    if (field.type === "number") return field.value === "" ? null : Number(field.value);
    if (field.dataset.lines === "or-null" && !field.value) return null;
    if ("lines" in field.dataset) return lines(field.value);
    if (!("table" in field.dataset)) return field.value.trim();
    const removed = table(field.defaultValue).map(([key]) => [key, null]);
    return Object.fromEntries([...removed, ...table(field.value)]);
  }

  const isChanged = (field) =>
    field.type === "checkbox" ? field.checked !== field.defaultChecked : field.value !== field.defaultValue;

  function bodyOf(form, submitter) {
    const body = {};
    for (const field of form.elements) {
      if (!field.name || (field.tagName === "BUTTON" && field !== submitter)) continue;
      // So that two admins do not undo each other.
      if ("onlyChanges" in form.dataset && !isChanged(field)) continue;
      const [name, key] = field.name.split(".");
      body[name] = key ? { ...body[name], [key]: valueOf(field) } : valueOf(field);
    }
    return body;
  }

  const afterwards = {
    reload: () => location.reload(),
    reset: (form) => form.reset(),
    job(form, answer) {
      const jobs = answer.items ?? [answer.id];
      const home = document.querySelector("a.brand").href;
      location.assign(jobs.length === 1 ? `${home}/jobs/${jobs[0]}` : `${home}/jobs`);
    },
    campaign: (form, answer) => location.assign(`${location.pathname}/${answer.plan.name}`),
    saved(form) {
      for (const field of form.querySelectorAll("input, textarea")) {
        if (field.type === "checkbox") field.defaultChecked = field.checked;
        else field.defaultValue = field.value;
      }
      say("Saved");
    },
    secret(form, answer) {
      const box = document.getElementById("secret");
      box.querySelector("code").textContent = answer.secret;
      box.hidden = false;
      box.focus();
      form.reset();
    },
  };

  function complain(form, message) {
    const note = Object.assign(document.createElement("p"), { className: "note bad whole", role: "alert" });
    note.textContent = message[0].toUpperCase() + message.slice(1);
    form.append(note);
  }

  // A decision that has only just appeared takes no press: that one was meant for what stood there before.
  const DECISIONS = "form.decide, form.answer";
  const SETTLING_MILLIS = 600;
  // Each decision's timer, and null once that has run out.
  const settling = new WeakMap();

  function holdBack(form) {
    const mark = (timer) => {
      settling.set(form, timer);
      for (const button of form.querySelectorAll("button")) button.ariaDisabled = timer && "true";
    };
    clearTimeout(settling.get(form));
    mark(setTimeout(mark, SETTLING_MILLIS, null));
  }

  function holdBackNewForms() {
    for (const form of document.querySelectorAll(DECISIONS)) {
      if (!settling.has(form)) holdBack(form);
    }
  }

  document.addEventListener("DOMContentLoaded", () => {
    holdBackNewForms();
    new MutationObserver(holdBackNewForms).observe(document.body, { childList: true, subtree: true });
  });

  async function send(form, submitter) {
    // Each such press starts the wait again, so that a run of them decides nothing.
    if (form.matches(DECISIONS) && settling.get(form) !== null) return holdBack(form);
    if (form.ariaBusy || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;
    form.querySelector("[role=alert]")?.remove();
    form.ariaBusy = "true";
    try {
      const body = bodyOf(form, submitter);
      const [method, route] = form.dataset.api.split(" ");
      const path = route.replace(/{(\w+)}/, (_, name) => {
        const value = body[name];
        delete body[name];
        return encodeURIComponent(value);
      });
      const answer = await call(method, path, body);
      const sent = new CustomEvent("sent", { bubbles: true, cancelable: true, detail: answer });
      if (form.dispatchEvent(sent) && form.isConnected) afterwards[form.dataset.then ?? "reload"](form, answer);
    } catch (error) {
      if (form.isConnected) complain(form, error.message);
      else say(`Refused: ${error.message}`);
    } finally {
      form.ariaBusy = null;
    }
  }

  document.addEventListener("submit", (event) => {
    const form = event.target;
    if (form.dataset.api) {
      event.preventDefault();
      send(form, event.submitter);
    } else if ("filter" in form.dataset) {
      event.preventDefault();
      location.search = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
    }
  });

  // Enter would press the form's first button, which nobody chose.
  document.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && event.target.matches("[data-no-enter]")) event.preventDefault();
  });

  return { call, say };
})();
