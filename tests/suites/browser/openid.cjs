// Gitea is the provider. Its organisations and teams are the groups.
const { assert, given, inspect, tell } = require("./harness.cjs");

tell(async (page, { follow, see, expectFailure }) => {
  const signIn = async (name) => {
    await page.context().clearCookies();
    await page.goto(`${given.site}/p/payments/settings`);
    await follow("Sign in with your organisation");
    await page.locator("#user_name").fill(name);
    await page.locator("#password").fill(given.password);
    await page.keyboard.press("Enter");
    await page.locator("#authorize-app").click();
  };
  await page.goto(given.site);
  await inspect(page, "sign-in-openid");
  await expectFailure(/401/, async () => {
    await signIn(given.stranger);
    await see("in no group that has a role here");
    await page.goto(`${given.site}/sign-in/oidc/callback?code=any&state=any`);
    await see("not begun in this browser");
  });

  await signIn(given.member);
  await page.waitForURL("**/p/payments/settings");
  await page.getByLabel("Open them as drafts").check();
  await page.locator("#publishing button").click();
  await see("Saved");
  await follow("Audit log");
  await see(`${given.member} (OpenID`);

  await page.goto(`${given.site}/p/default/settings`);
  await see("Only an admin can change them");
  await expectFailure(/403/, async () => {
    const refusal = (path, method, body) =>
      page.evaluate((call) => window.nightmend.call(...call).catch((error) => error.message), [method, `/api/v1/${path}`, body]);
    assert.match(await refusal("projects/default/policy", "PATCH", {}), /needs the admin role/);
    assert.match(await refusal("tokens", "POST", { name: "n", role: "admin", projects: ["default"] }), /its own projects/);
  });
});
