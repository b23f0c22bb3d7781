// The inbox: one fix at a time beside the list, by keyboard, or many at once.
"use strict";

(() => {
  const inbox = document.querySelector(".inbox");
  if (!inbox) return;
  const { call, say } = window.nightmend;
  const pane = document.getElementById("pane");
  const everyVerified = document.getElementById("select-verified");
  const isNarrow = matchMedia("(max-width: 68rem)");
  const rows = [...inbox.querySelectorAll("li[data-id]")];
  const waiting = () => rows.filter((row) => !row.dataset.decided);
  const box = (row) => row.querySelector("input");
  const selected = () => waiting().filter((row) => box(row)?.checked);
  let current;

  async function show(row) {
    current?.querySelector("a").removeAttribute("aria-current");
    current = row;
    const link = row.querySelector("a");
    link.setAttribute("aria-current", "true");
    const list = row.parentElement;
    list.scrollTop = row.offsetTop - list.offsetTop - list.clientHeight / 2;
    // Emptied first, so that no key can decide on one fix while another is shown.
    pane.replaceChildren();
    const response = await fetch(`${link.href}/pane`).catch(() => null);
    if (response?.redirected) return location.reload();
    const page = response?.ok ? await response.text() : null;
    if (current !== row) return;
    if (page) pane.innerHTML = page;
    else pane.textContent = "This fix could not be loaded. Choose it again, or reload the page.";
    const form = pane.querySelector("form");
    // On the form itself, since it may have left the page by the time that its answer comes.
    form?.addEventListener("sent", (event) => decided(row, event));
    if (form && form.elements.patch_sha256.value !== row.dataset.patch) note(row, "Changed since the list was loaded");
    if (pane.getBoundingClientRect().top < 0) pane.scrollIntoView();
  }

  function decided(row, event) {
    const { state, title } = event.detail;
    event.preventDefault();
    if (row.dataset.decided) note(row, state);
    else settle(row, state);
    say(`${state[0].toUpperCase()}${state.slice(1)}: ${title}`);
    if (row === current) goOn();
  }

  function move(step) {
    const next = rows[rows.indexOf(current) + step];
    if (next) show(next);
  }

  function note(row, text) {
    row.querySelector("em").textContent = text;
  }

  function settle(row, state) {
    row.dataset.decided = state;
    note(row, state);
    Object.assign(box(row), { checked: false, disabled: true });
    const badge = document.getElementById("waiting");
    badge.textContent = (--badge.dataset.count).toLocaleString("en");
    badge.hidden = badge.dataset.count <= 0;
    count();
  }

  function goOn() {
    const next = waiting().find((row) => rows.indexOf(row) >= rows.indexOf(current)) ?? waiting()[0];
    if (next) show(next);
    else location.assign(location.pathname);
  }

  function count() {
    const number = selected().length;
    for (const button of inbox.querySelectorAll("[data-bulk]")) {
      button.disabled = !number;
      button.textContent = `${button.dataset.bulk === "approve" ? "Approve" : "Reject"} ${number || ""}`;
    }
  }

  // Each is its own approval, of the base and patch that the list was loaded with.
  async function decideSelected(decision) {
    const chosen = selected();
    const verb = decision === "approve" ? "Approve" : "Reject";
    if (!chosen.length || !confirm(`${verb} the ${chosen.length} selected?`)) return;
    let done = 0;
    for (const row of chosen) {
      const { id, base, patch, verdict } = row.dataset;
      try {
        if (decision === "approve" && verdict !== "verified") throw new Error("unverifiable, so open it to approve it");
        const path = `${inbox.dataset.apiRoot}/candidates/${id}/approvals`;
        settle(row, (await call("POST", path, { decision, base, patch_sha256: patch, state: "awaiting_approval" })).state);
        done += 1;
      } catch (error) {
        note(row, `Refused: ${error.message}`);
      }
    }
    everyVerified.checked = false;
    say(`${done} ${decision === "approve" ? "approved" : "rejected"}, ${chosen.length - done} refused`);
    goOn();
  }

  const press = (selector) => pane.querySelector(selector)?.click();
  const moves = { j: () => move(1), k: () => move(-1) };
  const deeds = {
    a: () => press("button[value=approve]"),
    r: () => current.dataset.decided || press("button[value=reject]"),
    u: () => press("[name=accept_unverifiable]"),
    c: () => pane.querySelector("[name=note]")?.focus(),
    x: () => box(current)?.click(),
    A: () => decideSelected("approve"),
    R: () => decideSelected("reject"),
  };

  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.target.matches("input:not([type=checkbox]), textarea")) {
      if (event.key === "Escape") pane.focus({ preventScroll: true });
      return;
    }
    // A key that is held down must not decide on fixes that nobody saw.
    const action = moves[event.key] ?? (event.repeat ? null : deeds[event.key]);
    if (!action) return;
    event.preventDefault();
    action();
  });

  inbox.addEventListener("click", (event) => {
    const link = event.target.closest("li[data-id] a");
    if (event.target.dataset.bulk) decideSelected(event.target.dataset.bulk);
    if (!link || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    show(link.parentElement).then(() => pane.focus({ preventScroll: !isNarrow.matches }));
  });

  inbox.addEventListener("change", (event) => {
    if (event.target === everyVerified) {
      for (const row of waiting()) box(row).checked = everyVerified.checked && row.dataset.verdict === "verified";
    }
    count();
  });

  show(rows[0]);
})();
