export const byId = (id) => document.getElementById(id);

// Strings among the children become text nodes, so no text is ever read as markup.
export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}
