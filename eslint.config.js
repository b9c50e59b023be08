import js from "@eslint/js";
import { defineConfig, globalIgnores } from "eslint/config";
import globals from "globals";

const markupSinks = ["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({
  property,
  message: "Users' text must stay text: build nodes with el() from shell/dom.js.",
}));

export default defineConfig([
  globalIgnores(["build/", "dist/", "**/vendor/", "**/.venv/"]),
  js.configs.recommended,
  {
    files: ["clients/python/tensord/_web/static/**/*.js"],
    languageOptions: { globals: { ...globals.browser, uPlot: "readonly" } },
    rules: {
      eqeqeq: "error",
      "no-restricted-properties": ["error", ...markupSinks],
      "no-var": "error",
      "prefer-const": "error",
    },
  },
]);
