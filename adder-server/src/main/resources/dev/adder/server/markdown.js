// A model's Markdown as DOM nodes. No text is ever parsed as HTML, and no image is fetched.
import { Lexer } from "./marked.js";

const SIMPLE = {
  paragraph: "p",
  blockquote: "blockquote",
  strong: "strong",
  em: "em",
  del: "del",
  br: "br",
  hr: "hr",
};
const ENTITIES = { amp: "&", lt: "<", gt: ">", quot: '"', "#39": "'", nbsp: "\u00a0" };

export function element(tag, children = [], properties = {}) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function render(text) {
  try {
    return nodes(Lexer.lex(text, { gfm: true, breaks: true }));
  } catch {
    // Nesting can be deep enough to overflow the stack.
    return [element("pre", [text])];
  }
}

/** Makes a node's children like some others. What is unchanged stays, and so does a selection in it. */
export function update(parent, children) {
  const wanted = element("div", children);
  wanted.normalize();
  const fresh = [...wanted.childNodes];
  fresh.forEach((child, index) => {
    const old = parent.childNodes[index];
    if (!old) parent.append(child);
    else if (old.isEqualNode(child)) return;
    else if (old instanceof Text && child instanceof Text) rewrite(old, child.data);
    else if (old.cloneNode().isEqualNode(child.cloneNode())) update(old, [...child.childNodes]);
    else old.replaceWith(child);
  });
  while (parent.childNodes.length > fresh.length) parent.lastChild.remove();
}

function rewrite(node, text) {
  let same = 0;
  while (same < node.length && node.data[same] === text[same]) same++;
  node.replaceData(same, node.length - same, text.slice(same));
}

function nodes(tokens = []) {
  return tokens.flatMap(node);
}

function node(token) {
  if (Object.hasOwn(SIMPLE, token.type)) return element(SIMPLE[token.type], nodes(token.tokens));
  switch (token.type) {
    case "heading":
      return element(`h${Math.min(6, token.depth + 1)}`, nodes(token.tokens));
    case "code":
      return element("pre", [element("code", [token.text])], { tabIndex: 0 });
    case "codespan":
      return element("code", [token.text]);
    case "list":
      return element(
        token.ordered ? "ol" : "ul",
        token.items.map((item) => element("li", nodes(item.tokens))),
        token.ordered ? { start: token.start } : {},
      );
    case "table":
      return element("table", [
        row("th", token.header),
        ...token.rows.map((cells) => row("td", cells)),
      ]);
    case "link":
    case "image":
      return link(token);
    case "text":
      return token.tokens
        ? nodes(token.tokens)
        : token.text.replace(/&(#?\w+);/g, (all, name) =>
            Object.hasOwn(ENTITIES, name) ? ENTITIES[name] : all,
          );
    case "escape":
      return token.text;
    case "space":
    case "def":
      return [];
    default:
      return token.raw;
  }
}

function row(tag, cells) {
  return element(
    "tr",
    cells.map((cell) => element(tag, nodes(cell.tokens))),
  );
}

function link(token) {
  const label = token.type === "image" ? [token.text || "image"] : nodes(token.tokens);
  if (!/^(https?:\/\/|mailto:)/i.test(token.href)) return label;
  return element("a", label, {
    href: token.href,
    title: token.href,
    target: "_blank",
    rel: "noopener noreferrer",
  });
}
