// Updates the page in place. An element that stays is never replaced, so it keeps its focus,
// its selection and whatever was typed into it.

const keyOf = (node) => node.id || node.dataset?.key || "";
const identity = (node) => `${node.nodeName} ${keyOf(node)}`;

function copyAttributes(present, wanted) {
  const isTheReaders = (name) => name === "open" && present.nodeName === "DETAILS";
  for (const name of present.getAttributeNames()) {
    if (!wanted.hasAttribute(name) && !isTheReaders(name)) present.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (present.getAttribute(name) !== value) present.setAttribute(name, value);
  }
}

export function morph(present, wanted) {
  if (present.nodeType !== Node.ELEMENT_NODE) {
    if (present.nodeValue !== wanted.nodeValue) present.nodeValue = wanted.nodeValue;
    return;
  }
  copyAttributes(present, wanted);
  const spare = new Map();
  for (const node of present.childNodes) {
    if (!spare.has(identity(node))) spare.set(identity(node), []);
    spare.get(identity(node)).push(node);
  }
  const children = [...wanted.childNodes].map((node) => {
    const match = spare.get(identity(node))?.shift();
    if (match) morph(match, node);
    return match ?? node;
  });
  for (const node of [...spare.values()].flat()) node.remove();

  // Moving an element would blur it, so the others are arranged around the one with the focus.
  const fixed = children.findIndex((node) => node.contains(document.activeElement));
  const anchor = children[fixed];
  let next = anchor ?? null;
  for (const node of children.slice(0, anchor ? fixed : undefined).reverse()) {
    if (node.parentNode !== present || node.nextSibling !== next) present.insertBefore(node, next);
    next = node;
  }
  let previous = anchor;
  for (const node of anchor ? children.slice(fixed + 1) : []) {
    if (previous.nextSibling !== node) previous.after(node);
    previous = node;
  }
}
