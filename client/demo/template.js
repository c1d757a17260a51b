/** A copy of the element in one of index.html's templates. */
export const fromTemplate = (id) => document.importNode(document.getElementById(id).content.firstElementChild, true)

export const create = (tag, properties) => Object.assign(document.createElement(tag), properties)
