// A lead reviews a campaign by its groups, steers it, and in the end reverts it.
const { assert, given, inspect, meanwhile, tell } = require("./harness.cjs");

tell(async (page, { press, follow, see }) => {
  const home = `${given.site}/p/default/campaigns`;
  const signIn = async (token) => {
    await page.goto(home);
    await page.getByLabel("Token").fill(token);
    await press("Sign in");
    await follow("cve-2099-0001");
  };
  const send = (name, within) => Promise.all([page.waitForEvent("load"), press(name, within)]);
  const group = (repository) => page.locator("article").filter({ has: page.getByRole("link", { name: `/${repository}` }) });

  await signIn(given.viewer);
  await see("the change breaks tests");
  assert.deepEqual(await page.locator("main button").allInnerTexts(), ["Filter"]);
  await press("Sign out");
  await see("Sign in to nightmend");

  await signIn(given.token);
  await see("It has passed");
  assert.deepEqual(await page.locator(".funnel b").allInnerTexts(), ["7", "7", "5", "3", "3", "1"]);
  assert.match(await page.locator("svg.trend").getAttribute("aria-label"), /to 6$/);
  await see("1.0.4", group("late").locator(".added"));
  await inspect(page, "campaign");
  const csv = await page.request.get(await page.getByRole("link", { name: "CSV" }).evaluate((link) => link.href));
  assert.match(await csv.text(), /untested\.git","unverifiable"/);

  await send("Pause");
  await see("Paused by lead");
  await send("Approve 1", group("late"));
  await send("Reject 1", group("older"));
  await group("untested").getByRole("checkbox").check();
  await send("Approve 1", group("untested"));
  await meanwhile("a merged, b open, broken failed, c open, late approved, older rejected, untested approved");
  await send("Resume");
  await meanwhile("a merged, b open, broken failed, c open, late open, older rejected, untested open");
  await send("Revert");
  await meanwhile("a reverting, b cancelled, broken failed, c cancelled, late cancelled, older rejected, untested cancelled");

  await page.goto(home);
  await page.getByLabel("Advisory").fill("CVE-2099-0001");
  await page.getByLabel("Repositories", { exact: true }).fill('"><img/src=x>');
  await send("Preview");
  await see("selects nothing");
  await see('"><img/src=x>');
  assert.equal(await page.locator("main img").count(), 0);
  await page.getByLabel("Repositories", { exact: true }).fill("b, nowhere");
  await send("Preview");
  await see("No added repository fits nowhere");
  await inspect(page, "campaigns");
  await page.getByLabel("Name").fill("again");
  await send("Start the campaign");
  await see("of 1 repository");
});
