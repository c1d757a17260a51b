// DOM without markup: nothing here parses a string, so a peer's text stays text, under any content security policy.

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string>} [attributes]
 * @param {(Node | string)[]} children
 */
export function h(tag, attributes = {}, ...children) {
  const node = document.createElement(tag)
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value)
  node.append(...children)
  return node
}

/**
 * A decorative 24 by 24 shape.
 * @param {string} outline
 */
export function icon(outline) {
  const svg = document.createElementNS('http://www.w3.org/2000/svg', 'svg')
  svg.setAttribute('viewBox', '0 0 24 24')
  svg.setAttribute('aria-hidden', 'true')
  svg.appendChild(document.createElementNS(svg.namespaceURI, 'path')).setAttribute('d', outline)
  return svg
}

/** @param {string} rules */
export function stylesheet(rules) {
  const sheet = new CSSStyleSheet()
  sheet.replaceSync(rules)
  return sheet
}

/**
 * @param {Node} node
 * @param {string} text
 */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text
}

/**
 * Keeps one child of `parent` for each person. A child lives as long as its person is listed,
 * so that it never flickers or loses focus.
 * @template {{ userId: string }} Item
 * @param {Element} parent
 * @param {() => { node: Element, update(item: Item): void }} create
 * @returns {(items: Item[]) => void}
 */
export function keyedList(parent, create) {
  /** @type {Map<string, ReturnType<typeof create>>} */
  let views = new Map()
  return (items) => {
    const before = views
    views = new Map(items.map(({ userId }) => [userId, before.get(userId) ?? create()]))
    for (const [userId, { node }] of before) if (!views.has(userId)) node.remove()
    let next = parent.firstElementChild
    for (const item of items) {
      const view = /** @type {ReturnType<typeof create>} */ (views.get(item.userId))
      view.update(item)
      if (view.node === next) next = next.nextElementSibling
      else parent.insertBefore(view.node, next)
    }
  }
}
