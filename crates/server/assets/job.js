// Follows a job. Each request names the last event shown, so a dropped connection loses and repeats nothing.
"use strict";

(async () => {
  const element = (id) => document.getElementById(id);
  const [log, status, offline] = ["log", "status", "offline"].map(element);
  let seen = { after: 0, state: null, status: null };

  // What someone is typing in answer to a question stays, for as long as that question does.
  function showStatus(html) {
    const fresh = Object.assign(document.createElement("div"), { innerHTML: html });
    for (const old of [...status.children]) {
      const twin = old.dataset.request && fresh.querySelector(`[data-request="${old.dataset.request}"]`);
      (twin || old).remove();
    }
    status.prepend(...fresh.children);
  }

  function show(news) {
    const isAtEnd = innerHeight + scrollY >= document.documentElement.scrollHeight - 80;
    log.insertAdjacentHTML("beforeend", news.events);
    if (news.status !== seen.status) showStatus(news.status);
    if (news.progress !== null && element("progress")) element("progress").value = news.progress;
    if (news.has_ended) element("guidance")?.remove();
    if (isAtEnd) scrollTo(0, document.documentElement.scrollHeight);
  }

  while (!seen.has_ended) {
    const response = await fetch(`${log.dataset.feed}?after=${seen.after}&state=${seen.state ?? ""}`).catch(() => null);
    if (response?.redirected || response?.status === 404) return location.reload();
    const news = response?.ok ? await response.json().catch(() => null) : null;
    offline.hidden = Boolean(news);
    if (news) {
      show(news);
      seen = news;
    } else {
      await new Promise((resume) => setTimeout(resume, 1000));
    }
  }
  log.dataset.ended = "";
})();
