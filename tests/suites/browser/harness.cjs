// Runs one story in Chromium, and fails it for any error in the console or any dialog that it did not expect.
const assert = require("node:assert/strict");
const { once } = require("node:events");
const axe = require("axe-core");
const { chromium } = require("playwright-core");

const given = JSON.parse(process.argv[2]);
const LOOKS = [
  { name: "wide", width: 1366, height: 860, colorScheme: "light" },
  { name: "narrow", width: 375, height: 760, colorScheme: "dark" },
];
const PAGES = ["", "inbox", "campaigns", "remediations", "pull-requests", "repositories", "jobs", "fleet", "settings", "tokens", "audit"];

async function look(page, { width, height, colorScheme }) {
  await page.setViewportSize({ width, height });
  await page.emulateMedia({ colorScheme });
}

/** The page as it is, wide and light, then narrow and dark. */
async function inspect(page, name) {
  await page.evaluate(axe.source);
  for (const how of LOOKS) {
    await look(page, how);
    const folder = process.env.NIGHTMEND_TEST_SCREENSHOTS;
    if (folder) await page.screenshot({ path: `${folder}/${name}-${how.name}.png` });
    const { violations } = await page.evaluate(() => window.axe.run({ resultTypes: ["violations"], preload: false }));
    const grave = violations.filter(({ impact }) => ["serious", "critical"].includes(impact));
    const said = grave.map(({ id, nodes }) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`);
    assert.deepEqual(said, [], `${name}, ${how.name}`);
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= window.innerWidth), `${name} is too wide`);
  }
  assert.equal(await page.locator("img[src=x]").count(), 0, `${name} took text for markup`);
  await look(page, LOOKS[0]);
}

async function tour(page, state) {
  for (const name of PAGES) {
    await page.goto(`${given.site}/p/default${name && "/"}${name}`);
    if (await page.locator("#pane").count()) await page.locator("#pane article").waitFor();
    await inspect(page, `${name || "overview"}-${state}`);
  }
}

/** Has the test's other half do something. */
async function meanwhile(line) {
  console.log(line);
  await once(process.stdin, "data");
}

async function tell(story) {
  const browser = await chromium.launch({ executablePath: process.env.NIGHTMEND_TEST_CHROMIUM });
  const page = await (await browser.newContext({ viewport: LOOKS[0] })).newPage();
  const errors = [];
  page.setDefaultTimeout(120_000);
  page.on("console", (message) => {
    if (message.type() === "error" && message.location().url.startsWith(given.site)) errors.push(message.text());
  });
  page.on("pageerror", (error) => page.url().startsWith(given.site) && errors.push(error.message));
  page.on("dialog", (dialog) => {
    if (dialog.type() !== "confirm") errors.push(dialog.message());
    dialog.accept();
  });
  await story(page, {
    press: (name, within = page) => within.getByRole("button", { name, exact: true }).click(),
    follow: (name) => page.getByRole("link", { name }).first().click().then(() => page.waitForLoadState()),
    see: (text, within = page) => within.getByText(text).filter({ visible: true }).first().waitFor(),
    // The browser logs each request that fails, also one that is meant to.
    async expectFailure(pattern, action) {
      assert.deepEqual(errors, []);
      await action();
      assert.deepEqual(errors.splice(0).filter((error) => !pattern.test(error)), []);
    },
  }).catch(async (error) => {
    console.error(page.url(), errors, await page.locator("body").innerText());
    throw error;
  });
  assert.deepEqual(errors, []);
  await browser.close();
  process.exit(0);
}

module.exports = { assert, given, inspect, meanwhile, tell, tour };
