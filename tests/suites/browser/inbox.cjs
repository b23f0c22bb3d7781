// A reviewer clears forty fixes, and then looks after the project.
const { assert, given, inspect, meanwhile, tell, tour } = require("./harness.cjs");

tell(async (page, { press, follow, see, expectFailure }) => {
  const signIn = async (token) => {
    await page.getByLabel("Token").fill(token);
    await page.keyboard.press("Enter");
    await page.getByRole("navigation").waitFor();
  };
  await page.goto(`${given.site}/p/default/fleet`);
  await signIn(given.token);
  await see("Dead jobs");
  await tour(page, "full");

  await follow("Inbox");
  await see(`uploads/${given.markup}.php`);
  await press("Keep");
  await page.locator(".question").waitFor({ state: "detached" });
  const rows = page.locator(".queue li");
  const shown = async (index) => {
    const id = await rows.nth(index).getAttribute("data-id");
    await see(id, page.locator("#pane"));
    await page.locator("#pane button[aria-disabled]").first().waitFor({ state: "detached" });
    return id;
  };
  const type = async (key, index) => {
    await page.keyboard.press(key);
    return shown(index);
  };
  await shown(0);
  assert.equal(await rows.count(), 40);
  const first = await rows.first().evaluate((row) => ({ ...row.dataset }));
  await see("850", page.locator("#pane"));
  await inspect(page, "inbox-verified");
  // Each is repeated the moment that the next fix is there, and must not decide that one too.
  await page.evaluate(() => {
    const pane = document.getElementById("pane");
    const repeat = new MutationObserver(() => {
      if (!pane.querySelector("form")) return;
      repeat.disconnect();
      setTimeout(() => {
        for (const key of "ar") document.body.dispatchEvent(new KeyboardEvent("keydown", { key, bubbles: true }));
        pane.querySelector("button[value=approve]").click();
      });
    });
    repeat.observe(pane, { childList: true });
  });
  await type("a", 1);
  await type("r", 2);
  await page.keyboard.press("c");
  await page.keyboard.type("a job for the owners");
  await page.keyboard.press("Enter");
  await page.keyboard.press("Escape");
  const rejected = await shown(2);
  await type("r", 3);
  assert.deepEqual((await rows.locator("em").allTextContents()).slice(0, 4), ["approved", "rejected", "rejected", ""]);

  await meanwhile(await type("j", 4));
  await expectFailure(/409/, async () => {
    await page.keyboard.press("a");
    await see("has changed since you saw it");
    await type("k", 3);
    await page.getByLabel("All verified").check();
    await rows.last().getByRole("checkbox").check();
    await page.keyboard.press("Shift+A");
    await see("33 approved, 2 refused");
  });
  for (const text of ["9.9.9", "Not loaded by any test: held", "since no parent allows the fix: held"]) await see(text, page.locator("#pane"));
  await shown(4);
  await type("a", 37);
  await see("Nothing shows that this fix is safe");
  await inspect(page, "inbox-unverifiable");
  await page.keyboard.press("a");
  await page.locator("[name=accept_unverifiable]:focus").waitFor();
  await page.keyboard.press("u");
  await type("a", 38);
  await type("r", 39);
  await page.keyboard.press("r");
  await see("Nothing waits for you");
  await page.goto(`${given.site}/p/default/candidates/${rejected}`);
  await see("a job for the owners");
  await expectFailure(/409/, async () => {
    const late = { decision: "reject", state: "awaiting_approval", base: first.base, patch_sha256: first.patch };
    const path = `/api/v1/projects/default/candidates/${first.id}/approvals`;
    const refusal = await page.evaluate((call) => window.nightmend.call(...call).catch((error) => error.message), ["POST", path, late]);
    assert.match(refusal, /has become approved/);
  });
  await follow("Overview");
  assert.deepEqual(await page.locator(".funnel b").allInnerTexts(), ["40", "40", "37", "35", "0"]);
  await see("1 more approved as unverifiable");

  await follow("Remediations");
  await page.getByLabel("Search").fill("quill");
  await page.getByLabel("Repository").fill("acme/ledger");
  await page.getByLabel("Severity").selectOption("high");
  await press("Filter");
  await page.waitForURL("**/remediations?search=quill&repository=acme%2Fledger&severity=high");
  assert.equal(await page.locator("tbody tr").count(), 1);
  await follow("quill");
  await see("Evidence");
  await inspect(page, "remediation");
  await page.getByLabel("Note").fill(given.markup);
  await press("Dismiss");
  await see(given.markup);
  await press("Reopen");
  await see("reopened");
  await page.goto(`${given.site}/p/default/remediations?status=no_fix&severity=low`);
  await page.locator("tbody a").first().click();
  await see("was rejected by");
  await press("Fix it");
  await see("It waits for a worker");
  await press("Stop");
  await see("cancelled");

  await follow("Fleet");
  await press("Retry");
  await see("It waits for a worker");
  await follow("Settings");
  await press("Set the schedule");
  await see("spread over 60 min");
  await page.getByLabel("Teams, where").fill("*/acme/pay-* = payments");
  await page.getByLabel("Days to fix: high").fill("14");
  await press("Save", page.locator("#triage"));
  await see("Saved");
  await expectFailure(/422/, async () => {
    await page.getByLabel("Branch prefix").fill("main");
    await press("Save", page.locator("#publishing"));
    await see("ends in a slash or a dash");
  });
  await follow("Audit log");
  await see(`{"due_days":{"high":14},"owners":{"*/acme/pay-*":"payments"}}`);
  await follow("Tokens");
  await page.getByLabel("Name").fill("colleague");
  await press("Create a token");
  await see(/^nm_/);
  await follow("Done");
  await press("Revoke", page.getByRole("row", { name: "colleague" }));
  await page.getByRole("row", { name: "colleague" }).waitFor({ state: "detached" });

  await press("Sign out");
  await signIn(given.viewer);
  for (const path of [`candidates/${rejected}`, "repositories", "fleet", "settings"]) {
    await page.goto(`${given.site}/p/default/${path}`);
    assert.deepEqual(await page.locator("main form[data-api] button").allInnerTexts(), [], path);
  }
});
