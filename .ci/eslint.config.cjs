const { createRequire } = require("module");

// ESLint is installed outside the checkout, so its rule set is looked up from its own place.
const { configs } = createRequire(require.main.filename)("@eslint/js");

module.exports = [configs.recommended, { languageOptions: { globals: { process: "readonly" } } }];
