const { createRequire } = require("module");

// ESLint is installed outside the checkout, so its rule set is looked up from its own place.
const { configs } = createRequire(require.main.filename)("@eslint/js");

const globals = (names) => ({ globals: Object.fromEntries(names.split(" ").map((name) => [name, "readonly"])) });
const inPages =
  "window document location fetch confirm matchMedia innerHeight scrollY scrollTo setTimeout clearTimeout CustomEvent FormData MutationObserver URLSearchParams";

module.exports = [
  configs.recommended,
  { languageOptions: globals("process") },
  { files: ["crates/server/assets/*.js"], languageOptions: globals(inPages) },
  { files: ["tests/suites/browser/*.cjs"], languageOptions: globals("console document window setTimeout KeyboardEvent MutationObserver") },
];
