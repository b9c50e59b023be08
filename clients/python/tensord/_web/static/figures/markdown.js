// Text, plain or as Markdown. This is the one place where a user's text becomes markup.
import { el } from "../shell/dom.js";
import DOMPurify from "../vendor/dompurify/purify.es.js";
import { Marked } from "../vendor/marked/marked.esm.js";

// HTML stays text, since a model's output is full of <unk> and <think>. Only <br> is a tag, as a
// table's cell has no other way to break a line. `false` leaves a token to the library.
const marked = new Marked({
  breaks: true,
  tokenizer: { html() {}, tag: (text) => (/^<br ?\/?>/i.test(text) ? false : undefined) },
  // Nothing is loaded from elsewhere, so an image is a link to it.
  walkTokens(token) {
    if (token.type === "image") token.type = "link";
  },
  renderer: { checkbox: ({ checked }) => (checked ? "☑ " : "☐ ") },
});

// Pairing marks of emphasis can take a time that grows with the square of their number.
const MOST_MARKS = 2000;

const RULES = {
  ALLOWED_TAGS:
    "a blockquote br code del em h1 h2 h3 h4 h5 h6 hr li ol p pre strong table tbody td th thead tr ul".split(
      " ",
    ),
  ALLOWED_ATTR: ["href", "align", "start"],
  ADD_URI_SAFE_ATTR: ["align", "start"],
  // A link within the page could change its settings or its token.
  ALLOWED_URI_REGEXP: /^(https?:\/\/|mailto:)/i,
  RETURN_DOM_FRAGMENT: true,
};

export const textFigure = ({ text }) => ({ node: el("pre.text", { tabIndex: 0 }, text) });

export function markdownFigure({ text }, { plain }) {
  if (plain || text.match(/[*_]+/g)?.length > MOST_MARKS) return textFigure({ text });
  let html;
  try {
    html = marked.parse(text);
  } catch {
    return textFigure({ text }); // It is nested too deeply.
  }
  const node = el("div.text.markdown", { tabIndex: 0 }, DOMPurify.sanitize(html, RULES));
  for (const link of node.querySelectorAll("a[href]")) {
    Object.assign(link, { target: "_blank", rel: "noreferrer" });
    if (!link.textContent) link.append(link.href);
  }
  for (const block of node.children) block.dir = "auto";
  return { node };
}
