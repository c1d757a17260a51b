// Photographs every page of the demo, light and dark, on a desktop and a phone, into screenshots/.
// It also composes demo.png, the README's picture.

import { setTimeout as sleep } from 'node:timers/promises'
import { launchBrowser } from '../test/support/browser.js'
import { startServer } from '../test/support/server.js'

const server = await startServer()
const browser = await launchBrowser()

for (const [size, viewport] of Object.entries({
  desktop: { width: 1280, height: 720 },
  phone: { width: 375, height: 720 },
})) {
  const page = await browser.newPage({ viewport, isMobile: size === 'phone' })
  for (const name of ['board', 'document', 'tickets']) {
    await page.goto(`${server.url}/#${name}`)
    await page.click('#invite')
    await sleep(3000)
    for (const colorScheme of ['light', 'dark']) {
      await page.emulateMedia({ colorScheme })
      await page.screenshot({ path: `screenshots/${name}-${size}-${colorScheme}.png` })
    }
    await page.click('#dismiss')
  }
  await page.close()
}

const page = await browser.newPage({ viewport: { width: 1100, height: 660 }, deviceScaleFactor: 1.5 })

async function photograph(name, clip) {
  await page.goto(`${server.url}/#${name}`)
  await page.click('#invite')
  await page.mouse.move(0, 0)
  await sleep(3000)
  const picture = await page.screenshot({ clip: await clip?.() })
  await page.click('#dismiss')
  return `data:image/png;base64,${picture.toString('base64')}`
}

const box = (selector) => page.locator(selector).boundingBox()
const board = await photograph('board')
await page.setViewportSize({ width: 980, height: 660 })
const queue = await photograph('tickets', async () => ({ ...(await box('.queue')), height: 464 }))
await page.setViewportSize({ width: 500, height: 900 })
const section = await photograph('document', async () => {
  const { x, y, width } = await box('section:has(#pricing)')
  return { x: x - 19, y: y - 16, width: width + 38, height: 204 }
})
await page.setViewportSize({ width: 1200, height: 532 })
await page.goto('about:blank')
await page.setContent(`<style>
    body { display: grid; grid-template: 1fr auto / 806px 1fr; gap: 0 20px; box-sizing: border-box;
      height: 532px; margin: 0; padding: 24px; background: #e4e0fd }
    img { width: 100%; border-radius: 12px; box-shadow: 0 0 0 1px #cfc9f5 }
    img:first-child { grid-row: span 2 }
    img:last-child { align-self: end }
  </style><img src="${board}"><img src="${queue}"><img src="${section}">`)
await page.screenshot({ path: 'screenshots/demo.png' })

await browser.close()
await server.stop()
