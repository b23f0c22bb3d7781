// A new user signs in, adds a repository, watches the agent mend it, and approves the fix.
const { assert, given, inspect, meanwhile, tell, tour } = require("./harness.cjs");

tell(async (page, { press, follow, see, expectFailure }) => {
  await page.goto(given.site);
  await inspect(page, "sign-in");
  await page.goto(given.link);
  await see("Welcome to nightmend");
  await tour(page, "empty");

  await follow("Settings");
  for (const [group, label] of [["#approval", "Ask about each"], ["#publishing", "Open a pull request for each"]]) {
    await page.getByLabel(label).check();
    await Promise.all([page.waitForResponse("**/policy"), press("Save", page.locator(group))]);
  }
  await follow("Overview");
  await page.getByLabel("Git URLs").fill(given.repository);
  await press("Add");
  await press("Triage now");
  await see("1 remediation.");
  assert.equal(await page.locator("progress").evaluate((bar) => bar.value), 100);
  await see("See the remediations");
  await inspect(page, "triage");
  await follow("See the remediations");
  await follow(`${given.markup}.py`);
  await follow("Watch the fix");

  const log = page.getByRole("log");
  await see("pickle.loads(data[:100])", log);
  await page.getByLabel("Reason").fill("still pickle");
  await page.getByLabel("Guidance").fill("use json");
  await press("Send");
  await see("use json", log);
  assert.equal(await page.getByLabel("Reason").inputValue(), "still pickle");
  await inspect(page, "job");
  await press("Reject");
  await see("json.loads(data)", log);
  await page.reload();
  await see("json.loads(data)", log);
  await see(`# ${given.markup}`, log);
  await page.getByLabel("Reason").waitFor();

  // The answer comes from another tab, while this one has no connection.
  await expectFailure(/ERR_FAILED/, async () => {
    const other = await page.context().newPage();
    await other.goto(`${given.site}/p/default/inbox`);
    await page.route("**/feed?*", (route) => route.abort());
    await press("Accept", other);
    await see("The connection dropped");
    await other.close();
    await page.unroute("**/feed?*");
    await page.locator("#log[data-ended]").waitFor();
  });
  const numbers = await log.locator("> ol > li").evaluateAll((items) => items.map((item) => Number(item.dataset.number)));
  assert.deepEqual(numbers, numbers.map((_, index) => index + 1));
  assert.deepEqual(await log.locator(".block_status .badge").allInnerTexts(), ["rejected", "accepted"]);

  await meanwhile("no pull request yet");
  await follow("Review the fix");
  await page.getByText("Log", { exact: true }).first().click();
  for (const part of ["h2", ".file summary", ".lines", ".gates pre"]) await see(given.markup, page.locator(part));
  await inspect(page, "candidate");
  await press("Approve");
  await see("Decisions");
  const pull = page.getByRole("link", { name: "Pull request #1" });
  for (const deadline = Date.now() + 120_000; !(await pull.count()) && Date.now() < deadline; ) await page.reload();
  assert.equal(await pull.getAttribute("href"), given.repository.replace(/\.git$/, "/pulls/1"));
  await follow("Pull requests");
  await see(`Fix: `);
  await inspect(page, "pull-requests-open");
  await follow("Fleet");
  await inspect(page, "fleet-working");

  await press("Sign out");
  await see("Sign in to nightmend");
  await expectFailure(/401/, async () => {
    await page.goto(given.link);
    await see("was used already");
  });
});
