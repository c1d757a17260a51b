// How to show a person who has no picture: their initials, on their colour.

/**
 * "Asha Rao" gives "AR", and "Anonymous Otter" gives "O".
 * @param {string} name
 */
export function initials(name) {
  const [first, ...rest] = name
    .trim()
    .replace(/^Anonymous (\S+)( \d+)?$/, '$1')
    .split(/\s+/)
  const letter = (word = '') => [...new Intl.Segmenter().segment(word)][0]?.segment ?? ''
  return (letter(first) + letter(rest.at(-1))).toUpperCase() || '?'
}

/**
 * Black or white, whichever reads better on a colour. The contrast is at least 4.5 to 1.
 * @param {string} color `#rrggbb`
 */
export function textColor(color) {
  const luminance = [0.2126, 0.7152, 0.0722].reduce((sum, weight, index) => {
    const channel = parseInt(color.slice(1 + 2 * index, 3 + 2 * index), 16) / 255
    return sum + weight * (channel <= 0.04045 ? channel / 12.92 : ((channel + 0.055) / 1.055) ** 2.4)
  }, 0)
  return luminance > 0.179 ? '#000000' : '#ffffff'
}
